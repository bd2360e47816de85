"""Fits a switch's ports with a model."""

from p4fabric_engine.models import flow_queues, ranks
from p4fabric_engine.models.finish_tags import FinishTags, Tag
from p4fabric_engine.models.flow_queues import FlowQueues
from p4fabric_engine.models.rank_tree import Node, RankTree
from p4fabric_engine.models.ranks import Ranks
from p4fabric_engine.native.pool import new_pool
from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import Record
from p4fabric_engine.switch.port_scheduler import QUEUES_PER_PORT, PortScheduler
from p4fabric_engine.switch.records import SwitchPort
from p4fabric_engine.switch.switch import Switch
from p4fabric_engine.switch.traffic_manager import QueueModel

_LOWEST_QUEUE, _ALL_QUEUES = 1, (1 << QUEUES_PER_PORT) - 1


class Fitting:
    """One switch's. Fit it before any traffic."""

    def __init__(self, switch: Switch) -> None:
        self._name = switch.name
        self._ports = {n: p for n, p in switch.ports.items() if n != switch.settings.cpu_port}
        self._nodes, self._tags = new_pool(Node.size()), new_pool(Tag.size())
        self.ranks: dict[int, Ranks] = {}

    def share_ideally(self) -> None:
        """In the lowest queue."""
        for port in self._ports.values():
            model = FlowQueues.allocate(link=port.link)
            self._share(
                port, model, flow_queues.arrive_ideally.address, flow_queues.choose_ideally.address
            )

    def share_stochastically(self, queue_count: int, quantum_bytes: int, seed: int) -> None:
        """In the lowest queue."""
        for number, port in self._ports.items():
            scheduler = PortScheduler.allocate()
            scheduler.levels[0].queues = _ALL_QUEUES
            for queue in range(queue_count):
                scheduler.services[queue].quantum_bytes = quantum_bytes
            salt = derive_seed(seed, f"queues of {self._name} port {number}") % 2**62
            model = FlowQueues.allocate(queue_count=queue_count, salt=salt, scheduler=scheduler)
            self._share(
                port, model, flow_queues.arrive_hashed.address, flow_queues.choose_in_turn.address
            )

    def watch_ranks(self, *, sorts: bool) -> None:
        for number, port in self._ports.items():
            model = self.ranks[number] = Ranks.allocate(sorts=sorts)
            self._plant(model.exact, model.packets, model.waiting)
            self._plug(
                port,
                _ALL_QUEUES,
                model,
                arrive=ranks.arrive.address,
                choose=ranks.choose.address,
                leave=ranks.leave.address,
            )

    def _share(self, port: SwitchPort, model: FlowQueues, arrive: int, choose: int) -> None:
        self._plant(model.active, model.packets, model.backlogs)
        self._plug(
            port,
            _LOWEST_QUEUE,
            model,
            backlog_bytes=flow_queues.backlog_bytes.address,
            arrive=arrive,
            choose=choose,
            leave=flow_queues.leave.address,
        )

    def _plant(self, tags: FinishTags, *trees: RankTree) -> None:
        tags.tags = self._tags
        for tree in (tags.by_flow, tags.by_finish, *trees):
            tree.nodes = self._nodes

    def _plug(self, port: SwitchPort, queues: int, state: Record, **functions: int) -> None:
        plug = QueueModel.allocate(0, state=state, **functions)
        port.queues.model, port.queues.modelled = plug, queues
