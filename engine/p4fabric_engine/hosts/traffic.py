"""Gives hosts their flows, and tells what became of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts import frames, hints, roce
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.nic import set_timer
from p4fabric_engine.hosts.records import UNFINISHED, Flow, Nic, SharedByHosts, Turn
from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import Ref
from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.pause_frames import HIGH, LOW

_FIRST_DYNAMIC_PORT = 49152
_DYNAMIC_PORTS = 16384


@dataclass(frozen=True)
class FlowPlan:
    """One element for each flow. One with a rate is UDP until its stop; the rest are reliable.

    One that `follows` starts when the flow before it has all arrived, at the host where it did.
    If it goes back to that flow's source, it needs no handshake. One with a rate and a `syn_port`
    sends TCP's SYNs there in place of UDP. A `src_port` of 0 is left to the host.
    """

    src: NDArray[np.int64]
    dst: NDArray[np.int64]
    start_ps: NDArray[np.int64]
    size_bytes: NDArray[np.int64]
    rate_bps: NDArray[np.int64]
    stop_ps: NDArray[np.int64]
    priority: NDArray[np.int64] | int = LOW
    follows: NDArray[np.int64] | int = 0
    hint: NDArray[np.int64] | int = hints.NO_HINT
    deadline_ps: NDArray[np.int64] | int = 0
    src_port: NDArray[np.int64] | int = 0
    syn_port: NDArray[np.int64] | int = 0


class Traffic:
    """Hosts must be connected already. From `stop_ps` on they send only acknowledgements.

    `flows` is a record array of `Flow`, in the order of the plan. `shard_of` is the network's.
    """

    def __init__(
        self,
        hosts: Sequence[Host],
        plan: FlowPlan,
        transport: Transport,
        *,
        stop_ps: int = NEVER_PS,
        seed: int = 0,
        shard_of: Callable[[Host], int] = lambda _: 0,
    ) -> None:
        count = len(plan.src)
        if count > roce.MAX_FLOWS:
            raise ValueError(f"queue pairs can number {roce.MAX_FLOWS} flows, not {count}")
        self.longest_timeout_ps = transport.timeout_ps << transport.max_backoff
        self._flows = Array.allocate(Flow, count)
        self.flows = self._flows.values
        self._plan, self._follows = plan, np.broadcast_to(plan.follows, count) != 0
        shared_by = {
            shard: SharedByHosts.allocate(flows=self._flows, flow_count=count, stop_ps=stop_ps)
            for shard in {0, *map(shard_of, hosts)}
        }
        self._shared = list(shared_by.values())
        self._shared[0].unfinished_flows = count - int(self._follows.sum())
        for host in hosts:
            host.nic.shared = shared_by[shard_of(host)]
        rates_bps = [8 * PS_PER_S / host.port.ps_per_byte for host in hosts if host.port.peer]
        line_bps = max(rates_bps, default=0)
        for shared in self._shared:
            transport.configure(shared, line_bps)
        self._describe_flows(hosts, plan, transport)
        self._hand_out(hosts, plan, seed)
        self.flows["src_port"] = np.where(plan.src_port, plan.src_port, self.flows["src_port"])

    @property
    def unfinished_flows(self) -> int:
        return sum(shared.unfinished_flows for shared in self._shared)

    @property
    def waits_ps(self) -> NDArray[np.int64]:
        """How long after its planned start each flow began, for the sake of the one before it."""
        waits_ps: NDArray[np.int64] = self.flows["start_ps"] - self._plan.start_ps
        return waits_ps

    @property
    def has_nan(self) -> bool:
        return any(shared.has_nan for shared in self._shared)

    @property
    def stalled_flows(self) -> int:
        """Those of the unfinished that have timed out many times in a row, or are stranded."""
        if not any(shared.stranded_hosts for shared in self._shared):
            return sum(shared.stalled_flows for shared in self._shared)
        flows, stranded = self.flows, [nic.ip for nic in self._nics if nic.is_stranded]
        is_stalled = flows["is_stalled"] | np.isin(flows["src_ip"], stranded)
        is_due = ~self._follows | (self.waits_ps > 0)
        return int((is_stalled & is_due & (flows["finish_ps"] == UNFINISHED)).sum())

    def five_tuples(
        self, numbers: NDArray[Any], is_ack: NDArray[np.bool_]
    ) -> dict[str, NDArray[np.int64]]:
        """Of a packet of each of these flows, from its source or else back to it."""
        src_ip, dst_ip, protocol, src_port, dst_port = (
            self.flows[name][numbers].astype(np.int64)
            for name in ("src_ip", "dst_ip", "protocol", "src_port", "dst_port")
        )
        is_tcp = protocol == frames.TCP_PROTOCOL
        return {
            "src_ip": np.where(is_ack, dst_ip, src_ip),
            "dst_ip": np.where(is_ack, src_ip, dst_ip),
            "proto": protocol,
            "src_port": np.where(is_ack & is_tcp, dst_port, src_port),
            "dst_port": np.where(is_ack, np.where(is_tcp, src_port, frames.ROCE_PORT), dst_port),
        }

    def stop(self, now_ps: int) -> None:
        for shared in self._shared:
            shared.stop_ps = now_ps
        for nic in self._nics:
            _set_timer(nic, now_ps)

    def _describe_flows(self, hosts: Sequence[Host], plan: FlowPlan, transport: Transport) -> None:
        flows, addresses = self.flows, np.array([host.ip for host in hosts])
        is_udp = plan.rate_bps > 0
        flows["number"] = np.arange(len(flows))
        flows["src_ip"], flows["dst_ip"] = addresses[plan.src], addresses[plan.dst]
        flows["protocol"] = np.where(is_udp, frames.UDP_PROTOCOL, transport.protocol)
        flows["dst_port"] = np.where(is_udp, frames.CONSTANT_RATE_PORT, transport.port)
        flows["protocol"] = np.where(plan.syn_port, frames.TCP_PROTOCOL, flows["protocol"])
        flows["dst_port"] = np.where(plan.syn_port, plan.syn_port, flows["dst_port"])
        flows["start_ps"], flows["stop_ps"] = plan.start_ps, plan.stop_ps
        flows["size_bytes"], flows["finish_ps"] = plan.size_bytes, UNFINISHED
        flows["rate_bps"], flows["priority"] = plan.rate_bps, plan.priority
        flows["hint"], flows["deadline_ps"] = plan.hint, plan.deadline_ps
        followers = np.flatnonzero(self._follows)
        flows["follower"][followers - 1] = self._flows.address + followers * Flow.size()
        flows["skips_handshake"][followers] = plan.dst[followers] == plan.src[followers - 1]
        flows["skips_handshake"] |= not transport.handshake

    def _hand_out(self, hosts: Sequence[Host], plan: FlowPlan, seed: int) -> None:
        order = np.lexsort((plan.start_ps, plan.src))
        bounds = np.searchsorted(plan.src[order], np.arange(len(hosts) + 1)).tolist()
        waiting, turns = Array.allocate(Ref[Flow], len(order)), Array.allocate(Turn, len(order))
        self._nics = [host.nic for host in hosts]
        for nic, first, end in zip(self._nics, bounds, bounds[1:], strict=False):
            mine = order[first:end]
            ports = derive_seed(seed, f"ports of {nic.ip}") % _DYNAMIC_PORTS + np.arange(len(mine))
            self.flows["src_port"][mine] = _FIRST_DYNAMIC_PORT + ports % _DYNAMIC_PORTS
            nic.waiting = waiting.tail(first)
            nic.lanes[LOW].turns = turns.tail(first)
            nic.lanes[HIGH].turns = turns.tail(end - int(self.flows["priority"][mine].sum()))
            mine = mine[~self._follows[mine]]
            addresses = self._flows.address + mine[::-1] * Flow.size()
            waiting.values[first : first + len(mine)] = addresses
            nic.waiting_count = len(mine)
            nic.next_start_ps = int(plan.start_ps[mine[0]]) if len(mine) else NEVER_PS
            _set_timer(nic, 0)


@EntryPoint
def _set_timer(nic: Nic, now_ps: int) -> None:
    set_timer(nic, now_ps)
