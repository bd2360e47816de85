"""Finds the bursts in one queue's reports, and gathers those that follow closely into incidents."""

from collections import Counter
from dataclasses import dataclass, field

from p4fabric.inband.reports import Flow

# A burst that never ends would otherwise remember flows without end.
_MAX_FLOWS = 1000


@dataclass
class Burst:
    """Peaks are of what was reported, and so are lower bounds."""

    start_ns: int
    last_ns: int
    ended: bool = False
    exact: bool = True  # false if a report that is missing may have been its start or end
    peak_depth: int = 0
    peak_latency_ns: int = 0
    flows: Counter[Flow] = field(default_factory=Counter)


@dataclass
class Incident:
    start_ns: int
    last_ns: int = 0
    bursts: int = 0
    longest_ns: int = 0
    ended: bool = True
    exact: bool = True
    peak_depth: int = 0
    peak_latency_ns: int = 0
    flows: Counter[Flow] = field(default_factory=Counter)

    def add(self, burst: Burst) -> None:
        self.last_ns, self.ended = burst.last_ns, burst.ended
        self.bursts += 1
        self.longest_ns = max(self.longest_ns, burst.last_ns - burst.start_ns)
        self.exact &= burst.exact
        self.peak_depth = max(self.peak_depth, burst.peak_depth)
        self.peak_latency_ns = max(self.peak_latency_ns, burst.peak_latency_ns)
        self.flows = Counter(dict((self.flows + burst.flows).most_common(_MAX_FLOWS)))


class BurstFinder:
    """A burst lasts until the queue is at `quiet_depth`, and an incident until `calm_ns` pass
    without one. Whoever feeds this takes what is over out of `bursts` and `incidents`.
    """

    def __init__(self, quiet_depth: int, calm_ns: int) -> None:
        self._quiet_depth, self._calm_ns = quiet_depth, calm_ns
        self._burst: Burst | None = None
        self._incident: Incident | None = None
        self.bursts: list[Burst] = []
        self.incidents: list[Incident] = []

    @property
    def is_idle(self) -> bool:
        return not (self._burst or self._incident)

    def see(self, time_ns: int, depth: int, latency_ns: int, flow: Flow, missed_ns: int) -> None:
        """`missed_ns` is the latest time at which a report may have gone missing."""
        if self._burst is None:
            if depth <= self._quiet_depth:
                return
            self.advance(time_ns)
            self._burst = Burst(time_ns, time_ns)
        burst = self._burst
        burst.last_ns = max(time_ns, burst.last_ns)
        burst.exact &= missed_ns < burst.start_ns - self._calm_ns
        burst.peak_depth = max(burst.peak_depth, depth)
        burst.peak_latency_ns = max(burst.peak_latency_ns, latency_ns)
        if flow in burst.flows or len(burst.flows) < _MAX_FLOWS:
            burst.flows[flow] += 1
        if depth <= self._quiet_depth:
            burst.ended = True
            self._close(burst)

    def advance(self, time_ns: int) -> None:
        """No report of an earlier time is still to come."""
        if self._incident and not self._burst and time_ns > self._incident.last_ns + self._calm_ns:
            self.incidents.append(self._incident)
            self._incident = None

    def finish(self, time_ns: int, missed_ns: int) -> None:
        """A burst that is still open has lasted until now, unless its end went missing."""
        if burst := self._burst:
            burst.exact &= missed_ns < burst.start_ns
            if burst.exact:
                burst.last_ns = max(time_ns, burst.last_ns)
            self._close(burst)
        if self._incident:
            self.advance(self._incident.last_ns + self._calm_ns + 1)

    def _close(self, burst: Burst) -> None:
        self._burst = None
        self.bursts.append(burst)
        self._incident = self._incident or Incident(burst.start_ns)
        self._incident.add(burst)
