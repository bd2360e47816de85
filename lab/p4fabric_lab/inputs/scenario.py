"""A scenario file, checked in full and resolved into an `Experiment`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from p4fabric.features.priorities import PrioritySettings
from p4fabric.topology import Topology
from p4fabric.workload import Workload
from p4fabric_lab import limits
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import Fault
from p4fabric_lab.inputs.acl import load_rule
from p4fabric_lab.inputs.clocks import resolve_oscillators, resolve_root
from p4fabric_lab.inputs.conflicts import check_conflicts, check_named_nodes
from p4fabric_lab.inputs.document import Document, override, parse_document
from p4fabric_lab.inputs.faults import check_restarts, load_fault
from p4fabric_lab.inputs.fields import validate
from p4fabric_lab.inputs.generators import GENERATORS
from p4fabric_lab.inputs.hpcc_config import HpccConfig, is_hpcc_config, is_hpcc_key
from p4fabric_lab.inputs.hpcc_scenario import hpcc_scenario, set_hpcc_key
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.programs import check_app_file, load_program
from p4fabric_lab.inputs.rate_caps import unenforceable_caps
from p4fabric_lab.inputs.sampling import choose_sample_ns, expected_span_ns
from p4fabric_lab.inputs.scenario_file import ScenarioFile
from p4fabric_lab.inputs.topologies import load_topology
from p4fabric_lab.inputs.traffic import Flows, TrafficContext, load_traffic
from p4fabric_lab.inputs.transport import Transport
from p4fabric_lab.inputs.transport_checks import check_headroom, resolve_transport
from p4fabric_lab.inputs.virtual_switches import add_virtual_switches
from p4fabric_lab.paths import Integers, ideal_fct_ns, shortest_paths


@dataclass(frozen=True)
class Scenario:
    """`notes` tell of input that was accepted but has no effect.

    `ideal_fct_ns` has an element for each flow, which is 0 for UDP. `exports` are the files to
    write in the HPCC simulator's formats.
    """

    path: Path
    overrides: tuple[str, ...]
    experiment: Experiment
    ideal_fct_ns: Integers
    notes: tuple[str, ...]
    flows: Flows
    exports: tuple[str, ...]


def _ready_folder() -> Path:
    package = Path(__file__).parents[1]
    # A wheel holds a copy of the folder that a checkout has at its top.
    folder = package / "topologies"
    return folder if folder.is_dir() else package.parents[1] / "topologies"


def _find(name: str) -> Path:
    """A file, or else the ready scenario of that name."""
    path = Path(name)
    ready = {file.stem: file for file in sorted(_ready_folder().glob("*.yaml"))}
    # Unlike Path's, these never raise, which leaves `read_text` to explain what is wrong.
    is_file, exists = os.path.isfile(path), os.path.exists(path)  # noqa: PTH110, PTH113
    if name in ready and not is_file:
        return ready[name]
    if not exists and not path.suffix and len(path.parts) == 1:
        nearby = [file.name for file in Path().glob("*.y*ml") if file.stem == name]
        hint = f"did you mean {nearby[0]!r}?" if nearby else suggest(name, ready)
        raise Place.of(name).error(f"no such file or ready scenario; {hint}")
    return path


def load_scenario(
    name: str, overrides: Sequence[str] = (), also_record: Sequence[str] = ()
) -> Scenario:
    path, notes = _find(name), list[str]()
    return _resolve(_read(path, overrides, notes), path, overrides, notes, also_record)


def load_for_repeat(name: str, overrides: Sequence[str], *, is_trusted: bool) -> Experiment:
    """The scenario of a result, which may be anybody's. A repeat of it exports nothing."""
    path = _find(name)
    document = _read(path, overrides, [])
    match document.value:
        case {"features": {"flow_radar": {"ipfix": _}}}:
            document = override(document, "features.flow_radar.ipfix=null")
    file = validate(ScenarioFile, document.value, document.place)
    apps = ", ".join(map(repr, file.apps)) or None
    code = {"apps": apps, "program": file.program, "transport": file.transport.file}
    for key in (key for key in code if code[key] is not None and not is_trusted):
        raise untrusted(document.place.at(key), code[key])
    return _resolve(document, path, overrides, [], ()).experiment


def untrusted(place: Place, files: object) -> BadInputError:
    return place.error(f"the code in {files} is run only with --trust")


def _read(path: Path, overrides: Sequence[str], notes: list[str]) -> Document:
    text, changes = read_text(path, Place.of("")), list(overrides)
    if is_hpcc_config(text, path):
        config = HpccConfig(text, path, notes)
        for assignment in overrides:
            if is_hpcc_key(assignment.partition("=")[0]):
                set_hpcc_key(config, assignment)
                changes.remove(assignment)
        document = hpcc_scenario(config, notes)
    else:
        document = parse_document(text, path)
        _check_is_scenario(document)
    return reduce(override, changes, document)


def scenario_from(keys: Mapping[str, object], name: str, overrides: Sequence[str] = ()) -> Scenario:
    """A scenario that code writes. Its paths are relative to the ready scenarios."""
    document = reduce(override, overrides, Document(dict(keys), Place.of(name)))
    return _resolve(document, _ready_folder() / name, overrides, [], ())


def load_fabric(document: Document, path: Path) -> Scenario:
    """A daemon's fabric, checked as a scenario without traffic would be."""
    return _resolve(
        Document({**document.value, "duration": "1s"}, document.place), path, (), [], ()
    )


def _resolve(
    document: Document,
    path: Path,
    overrides: Sequence[str],
    notes: list[str],
    also_record: Sequence[str],
) -> Scenario:
    place = document.place
    file = validate(ScenarioFile, document.value, place)
    record = {*file.record, *also_record}

    topology, error_rates = load_topology(file.topology, path.parent, place.at("topology"), notes)
    acl = [load_rule(value, topology, place.at("acl", i)) for i, value in enumerate(file.acl)]
    check_named_nodes(file.features, topology, place.at("features"))
    faults: list[Fault] = [*error_rates]
    for index, value in enumerate(file.faults):
        faults.append(load_fault(value, topology, acl, place.at("faults", index)))
        if file.duration is not None and faults[-1].at_ns >= file.duration:
            notes.append(place.at("faults", index).says("begins only after the duration"))
    check_restarts(faults, place.at("faults"))

    context = TrafficContext(topology, file.duration, path.parent, notes)
    workload = load_traffic(file.traffic, context, file.seed, place.at("traffic"))
    if file.duration is None and not len(workload):
        if file.traffic:
            cause = "this yields no flows, so there is nothing to run; is its time too short?"
            raise place.at("traffic").error(cause)
        raise place.error("there is nothing to run: give it `traffic`, or a `duration`")

    topology, faults = add_virtual_switches(file.features, topology, faults, place.at("features"))

    sundial = file.features.sundial
    faults = resolve_root(sundial, topology, faults, place)

    sample_ns = None
    if {"queues", "throughput"} & record:
        span_ns = expected_span_ns(topology, workload, file.duration, file.end_early)
        sample_ns = choose_sample_ns(
            file.queue_interval, topology, span_ns, place.at("queue_interval")
        )
    elif file.queue_interval is not None:
        notes.append(place.at("queue_interval").says("has no effect without `record: [queues]`"))

    transport = resolve_transport(file.transport, path.parent, place.at("transport"))
    frames = transport.frame_sizes
    features = file.features.for_frames(frames.payload + frames.header)
    if workload.priority.any():
        features = features.model_copy(update={"priorities": PrioritySettings()})
    priorities = 2 if workload.priority.any() else 1
    check_headroom(file.pfc, transport, topology, file.buffer, priorities, place)

    experiment = Experiment(
        topology=topology,
        workload=workload,
        faults=tuple(faults),
        acl=tuple(acl),
        features=features,
        transport=transport,
        pfc=file.pfc,
        duration_ns=file.duration,
        seed=file.seed,
        buffer_bytes=file.buffer,
        queue_limit_bytes=file.queue_limit,
        control_latency_ns=file.control_latency,
        queue_sample_ns=sample_ns if "queues" in record else None,
        throughput_sample_ns=sample_ns if "throughput" in record else None,
        oscillators=resolve_oscillators(file.oscillators, sundial, faults, place, notes),
        ends_early=file.end_early,
        queue_model=file.queue_model,
        records_ranks="ranks" in record,
        records_connections="connections" in record,
        records_passages="passages" in record,
        slowdown=file.slowdown,
        threads=file.threads,
        program=None
        if file.program is None
        else load_program(file.program, path.parent, place.at("program")),
        apps=tuple(
            check_app_file(name, path.parent, place.at("apps", index))
            for index, name in enumerate(file.apps)
        ),
    )
    check_conflicts(experiment, place)
    ideal_ns = _ideal_times(topology, workload, transport, place.at("traffic"))
    notes += unenforceable_caps(experiment, place)
    exports = tuple(sorted(name for name in record if name.endswith(".txt")))
    return Scenario(path, tuple(overrides), experiment, ideal_ns, tuple(notes), workload, exports)


def _check_is_scenario(document: Document) -> None:
    if not isinstance(document.value, dict):
        raise document.place.error("expected a scenario, with keys such as topology and traffic")
    if "topology" not in document.value and document.value.keys() & {*GENERATORS, "switches"}:
        raise document.place.error("this is a topology; run a scenario that names it as `topology`")


def _ideal_times(
    topology: Topology, workload: Workload, transport: Transport, place: Place
) -> Integers:
    """Also refuses a flow whose path is too long for HPCC's stamps, whatever the transport."""
    is_reliable = workload.rate_bps == 0
    src, dst = workload.src[is_reliable], workload.dst[is_reliable]
    paths = shortest_paths(topology, src, dst)
    if (too_long := np.isinf(paths.delay_ns)).any():
        flow = too_long.argmax()
        raise place.error(
            f"the path from {topology.hosts[src[flow]].name} to {topology.hosts[dst[flow]].name} "
            f"is over the limit of {limits.MAX_HPCC_PATH_SWITCHES} switches for all but UDP"
        )
    ideal_ns = np.zeros(len(workload), np.int64)
    ideal_ns[is_reliable] = ideal_fct_ns(
        paths, workload.size_bytes[is_reliable], transport.frame_sizes
    )
    return ideal_ns
