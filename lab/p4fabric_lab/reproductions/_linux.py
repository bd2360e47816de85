"""What the studies of Linux's own TCP share. Each imports Mininet only when it runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import bars, grid
from p4fabric_lab.results.parts import Line, Part
from p4fabric_lab.targets import EMULATED_TARGETS, EmulatorHealth

if TYPE_CHECKING:
    from p4fabric_lab.targets.emulation.linux_tcp import Trial

NOT_IN_PAPER = "not in the paper"
LINUX_BPS = 4 * 10**6  # which a busy BMv2 still carries
_LOAD_S, _FILE_BYTES = 10, 2 * 10**6


def on_each_target(
    title: str, scaled: str, run: Callable[[str, Simulate], Iterable[Claim | Part]]
) -> list[Study]:
    """`run` is given the target first."""
    return [
        Study(target, f"{title}, on {target}", scaled, partial(run, target), target)
        for target in EMULATED_TARGETS
    ]


def overloads(healths: Mapping[str, EmulatorHealth]) -> list[Line]:
    """A warning for each named trial in which the emulator fell behind."""
    return [Line(f"{name}: {h.verdict}", "warning") for name, h in healths.items() if h.overloaded]


def intact_file(trial: "Trial", size_bytes: int) -> Iterator[Claim]:
    metric = f"files of {size_bytes // 10**6} MB that arrive intact, of 1"
    yield at_least(metric, NOT_IN_PAPER, int(trial.file_is_intact), 1)
    yield at_most("checksum errors", NOT_IN_PAPER, trial.checksum_errors, 0)


def round_trip_studies(
    link_bps: int, senders: Sequence[str], features: Mapping[str, Mapping[str, object]]
) -> list[Study]:
    """`features` has those of the baseline and then of the system, each by its name."""

    def run(target: str, _: Simulate) -> Iterator[Claim | Part]:
        from p4fabric_lab.targets.emulation.linux_tcp import try_linux_tcp

        star = {"hosts": len(senders) + 1, "rate": f"{link_bps}bps", "delay": "1ms"}
        trials = {}
        for (name, each), size in zip(features.items(), (0, _FILE_BYTES), strict=True):
            keys = {"topology": {"star": star}, "buffer": "2MB", "features": each}
            trials[name] = try_linux_tcp(
                target, keys, senders, "h1", seconds=_LOAD_S, file_bytes=size
            )
        before, after = trials.values()
        ratio = before.median_rtt_ms / after.median_rtt_ms
        yield at_least("median RTT under load, times less", NOT_IN_PAPER, ratio, 5)
        yield from intact_file(after, _FILE_BYTES)
        yield from overloads({name: trial.health for name, trial in trials.items()})
        rtts_ms = {name: trial.median_rtt_ms for name, trial in trials.items()}
        yield bars({"ping": rtts_ms}, "median round trip (ms)", "Pings beside iperf3.")
        table = {
            name: {
                "median RTT (ms)": trial.median_rtt_ms,
                "goodput (Mb/s)": sum(trial.goodputs_bps) / 1e6,
                "retransmissions": trial.retransmissions,
            }
            for name, trial in trials.items()
        }
        yield grid(table, "with")

    scaled = f"{LINUX_BPS // 10**6} Mb/s, for {_LOAD_S} real seconds."
    return on_each_target("Linux's CUBIC and iperf3", scaled, run)
