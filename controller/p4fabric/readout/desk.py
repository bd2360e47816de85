"""Lets an app's analysis, which writes rows and asks the time, run off the event loop."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from p4fabric.app import Fabric
from p4fabric.tables import Recorder


class Desk(Fabric):
    """A stand-in for the fabric. Its time stands still during a job, and its rows are handed in
    afterwards. It takes one job at a time.
    """

    def __init__(self, fabric: Fabric, tables: Mapping[str, pa.Schema]) -> None:
        super().__init__(fabric.topology, fabric.switches, Recorder(tables))
        self.acl = fabric.acl
        self._fabric, self._now_ns = fabric, fabric.now_ns()

    def now_ns(self) -> int:
        return self._now_ns

    async def work(self, job: Callable[[], object]) -> None:
        self._now_ns = self._fabric.now_ns()
        await self._fabric.decoder.analyze(job)
        self._fabric.recorder.take_over(self.recorder)
