"""The tables that come from the simulator itself. The controller never sees them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.acl import AclRule
from p4fabric_engine.hosts.frames import ACK_PORT, INITIAL_TTL, PAYLOAD_BYTES, UDP_PROTOCOL
from p4fabric_engine.hosts.records import UNFINISHED
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.world import DropReason
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.sim.clock import Clock
from p4fabric_lab.targets.sim.fabric import SimulatedFabric

_CAUSES = {
    DropReason.INGRESS: "blackhole",
    DropReason.QUEUE: "congestion",
    DropReason.EGRESS: "blackhole",
    DropReason.LINK_NOISE: "random",
    DropReason.LINK_DOWN: "blackhole",
    DropReason.MISDELIVERED: "unknown",
}
_INSIDE_A_SWITCH = (DropReason.INGRESS, DropReason.QUEUE, DropReason.EGRESS)


def _pick(texts: Sequence[str], indexes: NDArray[Any]) -> pa.Array:
    return pa.array(texts, pa.string()).take(indexes)


def flows_table(experiment: Experiment, traffic: Traffic) -> pa.Table:
    workload, hosts, flows = experiment.workload, experiment.topology.hosts, traffic.flows
    names, addresses = [host.name for host in hosts], [str(host.ip) for host in hosts]
    is_udp = workload.rate_bps > 0
    fct_ns = -((flows["start_ps"] - flows["finish_ps"]) // PS_PER_NS)
    return pa.table(
        {
            "flow_id": np.arange(len(flows)),
            "kind": _pick(["hpcc", "udp"], is_udp.astype(np.int8)),
            "src": _pick(names, workload.src),
            "dst": _pick(names, workload.dst),
            "src_ip": _pick(addresses, workload.src),
            "dst_ip": _pick(addresses, workload.dst),
            "proto": np.full(len(flows), UDP_PROTOCOL),
            "src_port": flows["src_port"].astype(np.int64),
            "dst_port": flows["dst_port"].astype(np.int64),
            "size_bytes": np.where(
                is_udp, flows["sent_packets"] * PAYLOAD_BYTES, flows["size_bytes"]
            ),
            "start_ns": workload.start_ns,
            "fct_ns": pa.array(fct_ns, mask=is_udp | (flows["finish_ps"] == UNFINISHED)),
            **{
                name: flows[name].copy()
                for name in ("sent_packets", "delivered_packets", "delivered_bytes")
            },
        }
    )


def true_losses_table(
    experiment: Experiment, fabric: SimulatedFabric, traffic: Traffic, clock: Clock
) -> pa.Table:
    drops, workload, hosts = fabric.network.take_drops(), experiment.workload, fabric.topology.hosts
    flow, is_ack, reason = drops["flow"], drops["is_ack"], drops["reason"]
    src = np.where(is_ack, workload.dst[flow], workload.src[flow])
    dst = np.where(is_ack, workload.src[flow], workload.dst[flow])
    numbers = {
        "proto": np.full(len(drops), UDP_PROTOCOL),
        "src_port": traffic.flows["src_port"][flow].astype(np.int64),
        "dst_port": np.where(is_ack, ACK_PORT, traffic.flows["dst_port"][flow]).astype(np.int64),
    }
    in_ingress = reason == DropReason.INGRESS
    looped = in_ingress & (drops["switch_hops"] >= INITIAL_TTL)
    causes = [*(_CAUSES[each] for each in DropReason), "loop"]
    on_host_link = np.array(
        [p.node in fabric.hosts or p.peer in fabric.hosts for p in fabric.ports]
    )
    addresses = [str(host.ip) for host in hosts]
    table = pa.table(
        {
            "time_ns": (drops["time_ps"] - clock.origin_ps) // PS_PER_NS,
            "upstream": _pick([port.node for port in fabric.ports], drops["port"]),
            "downstream": _pick([port.peer for port in fabric.ports], drops["port"]),
            "src_ip": _pick(addresses, src),
            "dst_ip": _pick(addresses, dst),
            **numbers,
            "ip_id": drops["ip_id"].astype(np.int64),
            "cause": _pick(causes, np.where(looped, len(causes) - 1, reason)),
            "covered": np.isin(reason, _INSIDE_A_SWITCH) | ~on_host_link[drops["port"]],
        }
    )
    ips = np.array([int(host.ip) for host in hosts])
    return table.filter(~(in_ingress & _is_denied(experiment.acl, ips[src], ips[dst], numbers)))


def _is_denied(
    acl: Sequence[AclRule],
    src: NDArray[Any],
    dst: NDArray[Any],
    numbers: Mapping[str, NDArray[Any]],
) -> NDArray[np.bool_]:
    denied = np.zeros(len(src), np.bool_)
    for rule in reversed(acl):
        matches = np.ones(len(src), np.bool_)
        for prefix, addresses in ((rule.src, src), (rule.dst, dst)):
            if prefix is not None:
                matches &= addresses & int(prefix.netmask) == int(prefix.network_address)
        for name, values in numbers.items():
            if (wanted := getattr(rule, name)) is not None:
                matches &= values == wanted
        denied[matches] = rule.deny
    return denied
