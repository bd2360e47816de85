"""A topology, built out of the engine's switches, hosts and links."""

from p4fabric.connection import Connection
from p4fabric.topology import CPU_PORT, Port
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.native.log import new_log
from p4fabric_engine.network import link
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.roster import Member
from p4fabric_engine.network.threaded import ThreadedNetwork
from p4fabric_engine.switch.switch import PfcLimits, Switch, SwitchSettings
from p4fabric_engine.switch.traffic_manager import CELL_BYTES, QUEUES_PER_PORT
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.pfc import buffer_share, headroom_bytes, host_rate_bps
from p4fabric_lab.targets.reordering import build_buffers
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from p4fabric_lab.targets.sim.sharding import divide

CLOCK_TICK_NS = 1
# The fabric's program puts heartbeats, and ACKs with priority, in queue 7.
_LOSSLESS_QUEUES = (1 << QUEUES_PER_PORT) - 1 & ~(1 << 7)
_HIGH_PRIORITY_QUEUES = 1 << 1


def build_switches(experiment: Experiment) -> dict[str, Switch]:
    topology = experiment.topology
    settings = SwitchSettings(
        cpu_port=CPU_PORT,
        buffer_bytes=experiment.buffer_bytes,
        queue_limit_bytes=experiment.queue_limit_bytes,
        clock_tick_ns=CLOCK_TICK_NS,
        queue_unit="cells",
    )
    return {
        name: Switch(name, topology.ports[name], settings, experiment.seed)
        for name in topology.switches
    }


def build_hosts(experiment: Experiment) -> dict[str, Host]:
    return {host.name: Host(int(host.ip), host.mac) for host in experiment.topology.hosts}


class SimulatedFabric:
    """`ports` lists the topology's ports in the order of the engine's ids for them."""

    tick_ps = CLOCK_TICK_NS * PS_PER_NS
    queue_unit_bytes = CELL_BYTES
    jitter_ns = 0

    def __init__(self, experiment: Experiment) -> None:
        self.topology = topology = experiment.topology
        self.switches, self.hosts = build_switches(experiment), build_hosts(experiment)
        self.buffers = build_buffers(experiment)
        masks = [_LOSSLESS_QUEUES]
        if experiment.workload.priority.any():
            masks = [_LOSSLESS_QUEUES & ~_HIGH_PRIORITY_QUEUES, _HIGH_PRIORITY_QUEUES]
        self.network = (ThreadedNetwork if experiment.threads > 1 else Network)(
            list(self.switches.values()),
            list(self.hosts.values()),
            experiment.seed,
            experiment.control_latency_ns * PS_PER_NS,
            list(self.buffers.values()),
        )
        self.ports: list[Port] = []
        for end in topology.links:
            one, other = self.link_at(end), self.link_at(end.reverse())
            self.network.connect(one, other, end.rate_bps, end.delay_ns * PS_PER_NS)
            self.ports += end, end.reverse()
        for name, buffer in self.buffers.items():
            buffer.intercept(self.link_at(topology.uplink(name).reverse()))
        if isinstance(self.network, ThreadedNetwork):
            shards = divide(topology, experiment.threads)
            self.network.divide([self._nodes_named(shard) for shard in shards])
        # For each priority, its queues and each shard's log of pauses.
        self.lossless_classes = [
            (queues, [new_log() for _ in self.network.worlds]) for queues in masks if experiment.pfc
        ]
        self._make_lossless(experiment)
        self.connections = {
            name: SimulatedConnection(self.network, switch, experiment.control_latency_ns)
            for name, switch in self.switches.items()
        }
        self.timekeeping = None
        if oscillators := experiment.oscillators:
            from p4fabric_lab.targets.sim.timekeeping import Timekeeping  # and with it the planner

            self.timekeeping = Timekeeping(experiment, oscillators, self.network, self.connections)

    def _nodes_named(self, names: list[str]) -> list[Member]:
        kinds = self.switches, self.buffers, self.hosts
        return [kind[name] for name in names for kind in kinds if name in kind]

    def _make_lossless(self, experiment: Experiment) -> None:
        if (pfc := experiment.pfc) is None:
            return
        transport, host_bps = experiment.transport, host_rate_bps(self.topology)
        for name, switch in self.switches.items():
            limits = {
                number: PfcLimits(
                    buffer_share(pfc, port, host_bps), headroom_bytes(pfc, transport, port)
                )
                for number, port in self.topology.ports[name].items()
            }
            shard = self.network.shard_of(switch)
            classes = [(queues, logs[shard]) for queues, logs in self.lossless_classes]
            switch.make_lossless(classes, limits)

    def link_at(self, port: Port) -> link.Port:
        if port.node in self.hosts:
            return self.hosts[port.node].port
        return self.switches[port.node].ports[port.number].link

    def connect(self) -> dict[str, Connection]:
        return {
            name: Connection(
                each, each, each.read_backlogs, queues=each.queues, shaping=each.queues
            )
            for name, each in self.connections.items()
        }

    def specialise(self) -> None:
        """Call this once the controller has switched its features on."""
        for switch in self.switches.values():
            if switch.loaded:
                switch.loaded.specialise()
