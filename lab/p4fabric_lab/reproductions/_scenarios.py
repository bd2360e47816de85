"""Pieces of scenarios that many studies write."""

from collections.abc import Iterable, Sequence

from p4fabric_lab.reproductions import ScenarioKeys


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{n + 1}" for n in range(count)]


def cables(pairs: Iterable[Sequence[str]], rate: str, delay: str) -> list[ScenarioKeys]:
    return [{"ends": list(ends), "rate": rate, "delay": delay} for ends in pairs]


def racked(hosts: Sequence[str], switches: Sequence[str]) -> list[tuple[str, str]]:
    """Each host with its switch, which all have as many."""
    return [(host, switches[n * len(switches) // len(hosts)]) for n, host in enumerate(hosts)]


def flow(src: str, dst: str, size_bytes: int, start_ns: int = 0) -> ScenarioKeys:
    return {"flow": {"src": src, "dst": dst, "size": f"{size_bytes}B", "start": f"{start_ns}ns"}}
