"""What the daemon tells the monitor of its switches, and of what it has counted."""

from collections import Counter
from collections.abc import Mapping

from p4fabric.channels.elected_channel import ElectedChannel
from p4fabric.decoding import COUNTS, RealTimeDecoder
from p4fabric.switch import Switch
from p4fabric_lab.monitoring.status import Measure, SwitchState, SwitchStatus

_HELP = {
    "entries_written": "Table entries inserted, modified or deleted.",
    "pipelines_pushed": "Times that a switch was given the program.",
    "refusals": "Audits in which a switch refused a read or a write.",
    "failed_calls": "Calls to a switch that failed or timed out.",
    "disconnections": "Times that the stream to a switch ended.",
    "malformed_packets": "Packet-ins that made no sense, or that no app asked for.",
    "malformed_digests": "Digest samples that made no sense.",
    "malformed_reports": "Telemetry reports that made no sense.",
    "dropped_messages": "Packet-ins and digests that came faster than they were taken.",
}
_OWN_HELP = {
    "terms": "Terms begun as the primary: one for each takeover, reload or crash.",
    "app_crashes": "Terms that an app ended by raising an exception.",
    "refused_reloads": "Reloads in which the config was bad, and the old one was kept.",
    **COUNTS,
}


def own_measures(events: Counter[str], decoder: RealTimeDecoder | None) -> list[Measure]:
    """There is a `decoder` only during a term."""
    counts = events + decoder.counts if decoder else events
    backlog = {"": decoder.backlog_bytes if decoder else 0}
    return [
        *(Measure(name, text, "counter", {"": counts[name]}) for name, text in _OWN_HELP.items()),
        Measure("decoding_backlog_bytes", "Sketches that wait to be decoded.", "gauge", backlog),
    ]


def switch_status(
    name: str, address: str, channel: ElectedChannel | None, switch: Switch | None, is_primary: bool
) -> SwitchStatus:
    """There is a `switch` only during a term."""
    state: SwitchState
    failures = [each.failure for each in (channel, switch) if each and each.failure]
    error = failures[0].reason if failures else None
    if any(each.lasts for each in failures):
        state = "unreachable"
    elif failures and switch and switch.has_been_audited:
        state = "retrying"
    elif not (channel and channel.is_connected):
        state = "connecting"
    elif switch is None:
        state = "programming" if is_primary else "standby"
    elif switch.reachable.is_set():
        state, error = ("programming" if switch.refusal else "ready"), switch.refusal
    else:
        state = "programming"
    return SwitchStatus(name, address, state, error or None)


def switch_measures(counts: Mapping[str, Counter[str]]) -> list[Measure]:
    """`counts` go by switch. An app may count under names of its own."""
    names = dict.fromkeys([*_HELP, *(name for each in counts.values() for name in each)])
    return [
        Measure(
            name,
            _HELP.get(name, "Counted by an app."),
            "counter",
            {switch: each[name] for switch, each in counts.items()},
        )
        for name in names
    ]
