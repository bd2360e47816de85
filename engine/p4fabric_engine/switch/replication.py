"""Multicast groups and clone sessions."""

from collections.abc import Sequence

from p4fabric_engine.native.layout import Ref
from p4fabric_engine.native.records import NULL, Array
from p4fabric_engine.switch.records import PORT_NUMBERS, Replica, Replicas


class ReplicaLists:
    """Lists of (port, instance), by an id below `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.by_id: Array[Replicas] = Array.allocate(Ref[Replicas], limit)
        self._memory: dict[int, object] = {}

    def set(
        self, list_id: int, replicas: Sequence[tuple[int, int]], truncated_length: int = 0
    ) -> None:
        if not 0 <= list_id < self.limit:
            raise ValueError(f"the id {list_id} is not below {self.limit}")
        if any(not 0 <= port < PORT_NUMBERS for port, _ in replicas):
            raise ValueError(f"ports are numbered below {PORT_NUMBERS}")
        array = Array.allocate(Replica, len(replicas))
        array.values[:] = list(replicas)
        record = Replicas.allocate(
            count=len(replicas), replicas=array, truncated_length=truncated_length
        )
        self.by_id[list_id] = record
        self._memory[list_id] = record, array

    def delete(self, list_id: int) -> None:
        del self._memory[list_id]
        self.by_id[list_id] = NULL

    def clear(self) -> None:
        for list_id in list(self._memory):
            self.delete(list_id)
