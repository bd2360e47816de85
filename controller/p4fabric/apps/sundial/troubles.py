"""What the switches' readings say is wrong: roots, broken clocks, and links that lose messages."""

from collections.abc import Mapping

from p4fabric.app import Fabric
from p4fabric.apps.sundial.post import Post
from p4fabric.clocks.reading import Mode, Reading
from p4fabric.topology import Port

_GRUDGE_NS = 10**10  # a link that fails its child twice within this is avoided for as long


class Troubles:
    """Each incident is one finding. A switch is on `trial` from its eviction until it agrees."""

    def __init__(self, fabric: Fabric, posts: Mapping[str, Post]) -> None:
        self._fabric, self._posts = fabric, posts
        self.trial: set[str] = set()
        self._roots: set[str] = set()
        self._failed_ns: dict[Port, int] = {}
        self._avoided_ns: dict[Port, int] = {}

    @property
    def bad_links(self) -> frozenset[Port]:
        since_ns = self._fabric.now_ns() - _GRUDGE_NS
        ports = [port for port, time_ns in self._avoided_ns.items() if time_ns > since_ns]
        return frozenset([*ports, *(port.reverse() for port in ports)])

    def judge_clocks(self, readings: Mapping[str, Reading]) -> None:
        for name, reading in readings.items():
            if reading.mode == Mode.EVICTED and name not in self.trial:
                self.trial.add(name)
                self._record(
                    "broken_clock",
                    name,
                    f"the clock of {name} disagreed with its parent and with its backup parent, "
                    "so it has evicted itself and gives no bound",
                )
            elif reading.bound is not None and name in self.trial:
                self.trial.remove(name)
                self._record("clock_mended", name, f"the clock of {name} keeps time again")

    def judge_roots(self, readings: Mapping[str, Reading], kept: str | None) -> None:
        roots = {name for name, reading in readings.items() if reading.mode == Mode.ROOT}
        if roots == self._roots or not readings:
            return
        former, self._roots = self._roots, roots
        if kept in roots and len(roots) > 1:
            for name in sorted(roots - {kept}):
                detail = f"{name} and {kept} are both roots of the clocks; most follow {kept}"
                self._record("two_roots", name, detail)
        elif kept in roots - former:
            role = self._posts[kept].role
            if role and role.election_timeout:
                self._record("root_elected", kept, f"the root fell silent, and {kept} took over")

    def judge_links(self, readings: Mapping[str, Reading]) -> None:
        """Blame the link above each switch that turned away from a parent that is well."""
        fabric = self._fabric
        for name, reading in readings.items():
            role = self._posts[name].role
            port = fabric.topology.ports[name].get(role.parent) if role else None
            if not port or reading.mode != Mode.BACKUP or port in fabric.links.down:
                continue
            parent = readings.get(port.peer)
            if parent and parent.mode in (Mode.PRIMARY, Mode.ROOT) and parent.root == reading.root:
                self._blame(port.reverse())

    def _blame(self, link: Port) -> None:
        now_ns = self._fabric.now_ns()
        is_repeat = self._failed_ns.get(link, -_GRUDGE_NS) > now_ns - _GRUDGE_NS
        if is_repeat and link not in self.bad_links:
            self._avoided_ns[link] = now_ns
            detail = f"{link.peer} keeps missing the time from {link.node}, though their link is up"
            self._record("clock_link", f"{link.node}->{link.peer}", detail)
        self._failed_ns[link] = now_ns

    def _record(self, kind: str, place: str, detail: str) -> None:
        now_ns = self._fabric.now_ns()
        self._fabric.recorder.add("findings", time_ns=now_ns, kind=kind, place=place, detail=detail)
