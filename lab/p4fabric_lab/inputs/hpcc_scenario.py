"""Turns the HPCC simulator's config.txt into a scenario, and says what does not carry over."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from p4fabric.topology import Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.document import Document
from p4fabric_lab.inputs.hpcc_config import Entry, HpccConfig, Reader
from p4fabric_lab.inputs.hpcc_flows import read_hpcc_flows
from p4fabric_lab.inputs.hpcc_topology import node_numbers, with_rate_unit
from p4fabric_lab.inputs.place import Keys, Place
from p4fabric_lab.inputs.topologies import load_topology

# The simulator counts LINK_DOWN's microseconds from here, where its traffic generator starts.
TRAFFIC_START_NS = 2 * 10**9


def _microseconds(entry: Entry) -> str:
    return f"{entry.number()}us"


def _rate(entry: Entry) -> str:
    return with_rate_unit(entry.word())


def _reaction(entry: Entry) -> str:
    return "both" if entry.switch() else "per_rtt"


_KINDS = {1: "dcqcn", 3: "hpcc", 7: "timely", 8: "dctcp"}
Settings = Mapping[str, tuple[str, Reader]]
_EVERY_KIND: Settings = {
    "PACKET_PAYLOAD_SIZE": ("payload", lambda entry: f"{entry.whole()}B"),
    "MIN_RATE": ("min_rate", _rate),
}
_RATE_BASED: Settings = {
    "HAS_WIN": ("window", Entry.switch),
    "RATE_AI": ("rate_increase", _rate),
    "RATE_HAI": ("hyper_increase", _rate),
}
_SETTINGS: Mapping[str, Settings] = {
    "hpcc": {
        "U_TARGET": ("eta", Entry.number),
        "MI_THRESH": ("max_stage", Entry.whole),
        "RATE_AI": ("rate_increase", _rate),
        "FAST_REACT": ("react", _reaction),
    },
    "dcqcn": {
        **_RATE_BASED,
        "EWMA_GAIN": ("g", Entry.number),
        "ALPHA_RESUME_INTERVAL": ("alpha_interval", _microseconds),
        "RATE_DECREASE_INTERVAL": ("decrease_interval", _microseconds),
        "RP_TIMER": ("increase_interval", _microseconds),
        "FAST_RECOVERY_TIMES": ("fast_recovery_steps", Entry.whole),
        "CLAMP_TARGET_RATE": ("clamp_target", Entry.switch),
    },
    "timely": _RATE_BASED,
    "dctcp": {"EWMA_GAIN": ("g", Entry.number), "DCTCP_RATE_AI": ("rate_increase", _rate)},
}
_ECN_KEYS = "KMIN_MAP", "KMAX_MAP", "PMAX_MAP"
_ALL = tuple(_SETTINGS)
_MARKED = "dcqcn", "dctcp"
# p4fabric always behaves as with these values, for the transports that they affect.
_FIXED: Mapping[str, tuple[int, Sequence[str]]] = {
    "USE_DYNAMIC_PFC_THRESHOLD": (1, _ALL),
    "L2_ACK_INTERVAL": (1, _ALL),
    "L2_BACK_TO_ZERO": (0, _ALL),
    "GLOBAL_T": (1, _ALL),
    "RATE_BOUND": (1, _ALL),
    "ENABLE_QCN": (1, _MARKED),
    "HAS_WIN": (1, ("hpcc", "dctcp")),
    "VAR_WIN": (1, _ALL),
    "MULTI_RATE": (0, ("hpcc",)),
    "SAMPLE_FEEDBACK": (0, ("hpcc",)),
}
_OF_A_TRANSPORT = {*_ECN_KEYS, *_FIXED, *(key for keys in _SETTINGS.values() for key in keys)}
_WITHOUT_COUNTERPART = {
    "traces; --pcap captures packets": ("ENABLE_TRACE", "TRACE_FILE", "TRACE_OUTPUT_FILE"),
    "queue monitoring; --set record.2=queues samples queues": (
        "QLEN_MON_FILE",
        "QLEN_MON_START",
        "QLEN_MON_END",
    ),
    "the result's folder gets fct.txt and pfc.txt": ("FCT_OUTPUT_FILE", "PFC_OUTPUT_FILE"),
    "no counterpart": (
        *("INT_MULTI", "L2_CHUNK_SIZE", "PAUSE_TIME", "DATA_RATE", "LINK_DELAY"),
        # In the simulator, this last one never reaches the switches, as `ack_priority` would.
        *("PINT_LOG_BASE", "PINT_PROB", "ACK_HIGH_PRIO"),
    ),
}
_KNOWN = {
    *("TOPOLOGY_FILE", "FLOW_FILE", "SIMULATOR_STOP_TIME", "CC_MODE", "BUFFER_SIZE"),
    *("LINK_DOWN", "ERROR_RATE_PER_LINK", *_EVERY_KIND, *_OF_A_TRANSPORT),
    *(key for keys in _WITHOUT_COUNTERPART.values() for key in keys),
}


def set_hpcc_key(config: HpccConfig, assignment: str) -> None:
    key, _, value = assignment.partition("=")
    place = Place.of(f"--set {assignment}")
    if key not in _KNOWN:
        raise place.error(f"unknown key; {suggest(key, sorted(_KNOWN))}")
    config.set(key, value.split(), place)


def hpcc_scenario(config: HpccConfig, notes: list[str]) -> Document:
    """A refusal of any part of the scenario points at the line that it came from."""
    topology_entry, flow_entry = config.require("TOPOLOGY_FILE"), config.require("FLOW_FILE")
    topology_path = _locate(topology_entry, config.path)
    flow_path = _locate(flow_entry, config.path)
    topology, lossy = load_topology(str(topology_path), Path(), topology_entry.place, [])
    origin_ns = read_hpcc_flows(flow_path, topology, flow_entry.place, []).origin_ns
    # These defaults are the simulator's.
    stop = config.require("SIMULATOR_STOP_TIME", "3.01")
    buffer, mode = config.require("BUFFER_SIZE", "16"), config.require("CC_MODE", "1")
    duration_ns = round(min(stop.number(), 10**9) * 1e9) - origin_ns
    if duration_ns <= 0:
        raise stop.place.error(f"this is not after the first flow starts, at {origin_ns / 1e9:g} s")
    sources: dict[Keys, Entry] = {
        ("topology",): topology_entry,
        ("traffic",): flow_entry,
        ("duration",): stop,
        ("buffer",): buffer,
        ("transport",): mode,
    }
    has_own_rate = {port for fault in lossy for port in fault.ports}
    links = [[port.node, port.peer] for port in topology.links if port not in has_own_rate]
    scenario = {
        "topology": str(topology_path),
        "traffic": [{"file": str(flow_path)}],
        "duration": f"{duration_ns}ns",
        "end_early": True,
        "buffer": f"{buffer.number()}MiB",
        "pfc": True,
        "record": ["fct.txt", "pfc.txt"],
        "transport": _transport(config, mode, sources, notes),
        "faults": [*_link_down(config, topology, origin_ns, sources), *_errors(config, links)],
    }
    notes += _ignored(config, mode)

    def origin(keys: Keys) -> str:
        entry = sources.get(keys[:2]) or sources.get(keys[:1])
        return entry.place.says("").rstrip() if entry else str(config.path)

    return Document(scenario, Place(origin))


def _locate(entry: Entry, config_path: Path) -> Path:
    """The simulator reads a path from where it is run, which is mostly above its config."""
    named, beside = Path(" ".join(entry.words)), config_path.absolute().parent
    folders = Path.cwd(), beside, *beside.parents
    for path in (*(folder / named for folder in folders), beside / named.name):
        # Unlike Path's, this never raises.
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise entry.place.error(f"{named} is not here, beside {config_path.name}, or in a folder above")


def _transport(
    config: HpccConfig, mode: Entry, sources: dict[Keys, Entry], notes: list[str]
) -> dict[str, object]:
    if (kind := _KINDS.get(mode.whole())) is None:
        available = ", ".join(f"{number} ({name})" for number, name in _KINDS.items())
        raise mode.place.error(f"there is no mode {mode.word()} here; available: {available}")
    transport: dict[str, object] = {"kind": kind}
    for key, (setting, read) in {**_EVERY_KIND, **_SETTINGS[kind]}.items():
        if entry := config.get(key):
            transport[setting], sources["transport", setting] = read(entry), entry
    if kind in _MARKED and any(map(config.get, _ECN_KEYS)):
        transport["ecn"], sources["transport", "ecn"] = _ecn(config), config.require("KMIN_MAP")
    for key, (value, kinds) in _FIXED.items():
        matters = kind in kinds and (key != "VAR_WIN" or transport.get("window", True))
        if matters and (entry := config.get(key)) and entry.whole() != value:
            notes.append(entry.place.says(f"ignored, so results may differ; it is {value} here"))
    return transport


def _ecn(config: HpccConfig) -> list[dict[str, object]]:
    entries = [config.require(key) for key in _ECN_KEYS]
    kmin, kmax, pmax = maps = [entry.by_rate() for entry in entries]
    for entry, by_rate in zip(entries, maps, strict=True):
        if by_rate.keys() != kmin.keys():
            raise entry.place.error("this must list the same rates as KMIN_MAP")
    return [
        {"rate": f"{bps}bps", "kmin": f"{kmin[bps]}KB", "kmax": f"{kmax[bps]}KB", "pmax": pmax[bps]}
        for bps in kmin
    ]


def _link_down(
    config: HpccConfig, topology: Topology, origin_ns: int, sources: dict[Keys, Entry]
) -> list[object]:
    entry = config.require("LINK_DOWN", "0 0 0")
    time_us, *ends = entry.wholes("microseconds node node")
    if not time_us:
        return []
    sources["faults", 0] = entry
    names = {number: name for name, number in node_numbers(topology).items()}
    if unknown := set(ends) - names.keys():
        raise entry.place.error(f"the topology has no node {min(unknown)}")
    at_ns = max(0, TRAFFIC_START_NS + time_us * 1000 - origin_ns)
    return [{"link_down": {"link": [names[end] for end in ends], "at": f"{at_ns}ns"}}]


def _errors(config: HpccConfig, links: list[list[str]]) -> list[object]:
    entry = config.require("ERROR_RATE_PER_LINK", "0")
    if (rate := entry.number()) > 1:
        raise entry.place.error(f"{entry.word()} is not from 0 to 1")
    return [{"random_drop": {"link": link, "rate": rate}} for link in links if rate]


def _ignored(config: HpccConfig, mode: Entry) -> list[str]:
    unread = dict(config.unread())
    groups = {f"not used by CC_MODE {mode.word()}": _OF_A_TRANSPORT, **_WITHOUT_COUNTERPART}
    notes = [
        Place.of(config.path).says(f"ignored ({reason}): {', '.join(found)}")
        for reason, keys in groups.items()
        if (found := [key for key in unread if key in keys])
    ]
    return notes + [
        entry.place.says(f"ignored, as it is unknown; {suggest(key, sorted(_KNOWN))}")
        for key, entry in unread.items()
        if key not in _KNOWN
    ]
