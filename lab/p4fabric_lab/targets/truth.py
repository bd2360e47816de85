"""The tables that come from the target itself. The controller never sees them."""

from collections.abc import Sequence
from ipaddress import IPv4Address
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.acl import AclRule
from p4fabric.acl_table import AclTable
from p4fabric.topology import Port, Topology
from p4fabric_engine.hosts.frames import PAYLOAD_BYTES
from p4fabric_engine.hosts.records import UNFINISHED
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.world import DropReason
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.traffic_items import PRIORITY_NAMES

# A host's packet, at one place. `link` is an index into `directed_links`.
PACKET = np.dtype(
    [
        ("time_ns", np.int64),
        ("link", np.int32),
        ("src_ip", np.uint32),
        ("dst_ip", np.uint32),
        ("proto", np.uint8),
        ("src_port", np.uint16),
        ("dst_port", np.uint16),
        ("ip_id", np.uint16),
        ("expired", np.bool_),  # its TTL allows no further hop
    ]
)

_ACL_NUMBERS = ("proto", "src_port", "dst_port")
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
    is_udp, is_syn = workload.rate_bps > 0, workload.syn_port > 0
    fct_ns = -((flows["start_ps"] - flows["finish_ps"]) // PS_PER_NS)
    return pa.table(
        {
            "flow_id": np.arange(len(flows)),
            "kind": _pick(
                [experiment.transport.name, "udp", "syn"], is_udp.astype(np.int8) + is_syn
            ),
            "src": _pick(names, workload.src),
            "dst": _pick(names, workload.dst),
            "src_ip": _pick(addresses, workload.src),
            "dst_ip": _pick(addresses, workload.dst),
            "proto": flows["protocol"].astype(np.int64),
            "src_port": flows["src_port"].astype(np.int64),
            "dst_port": flows["dst_port"].astype(np.int64),
            "size_bytes": np.where(
                is_udp & ~is_syn, flows["sent_packets"] * PAYLOAD_BYTES, flows["size_bytes"]
            ),
            "start_ns": workload.start_ns + traffic.waits_ps // PS_PER_NS,
            "fct_ns": pa.array(fct_ns, mask=is_udp | (flows["finish_ps"] == UNFINISHED)),
            **{
                name: flows[name].copy()
                for name in ("sent_packets", "delivered_packets", "delivered_bytes")
            },
            "priority": _pick(PRIORITY_NAMES, workload.priority),
        }
    )


def directed_links(topology: Topology) -> list[Port]:
    """Each link in both directions, in the order in which the engine numbers its ports."""
    return [port for end in topology.links for port in (end, end.reverse())]


def _dotted(addresses: NDArray[np.uint32]) -> pa.Array:
    distinct, indexes = np.unique(addresses, return_inverse=True)
    return _pick([str(IPv4Address(address)) for address in distinct.tolist()], indexes)


def true_losses_table(
    experiment: Experiment, lost: NDArray[np.void], reason: NDArray[Any]
) -> pa.Table:
    """`lost` is an array of `PACKET`, with a `DropReason` for each."""
    links, hosts = directed_links(experiment.topology), experiment.topology.host_by_name
    in_ingress = reason == DropReason.INGRESS
    causes = [*(_CAUSES[each] for each in DropReason), "loop"]
    if experiment.features.codel:
        causes[DropReason.EGRESS] = "congestion"
    on_host_link = np.array([link.node in hosts or link.peer in hosts for link in links])
    upstream, downstream = zip(*map(experiment.deployment.ends, links), strict=True)
    table = pa.table(
        {
            "time_ns": lost["time_ns"].copy(),
            "upstream": _pick(upstream, lost["link"]),
            "downstream": _pick(downstream, lost["link"]),
            "src_ip": _dotted(lost["src_ip"]),
            "dst_ip": _dotted(lost["dst_ip"]),
            **{name: lost[name].astype(np.int64) for name in (*_ACL_NUMBERS, "ip_id")},
            "cause": _pick(causes, np.where(in_ingress & lost["expired"], len(causes) - 1, reason)),
            "covered": np.isin(reason, _INSIDE_A_SWITCH) | ~on_host_link[lost["link"]],
        }
    )
    return table.filter(~(in_ingress & is_denied(experiment.acl, lost)))


def is_denied(acl: Sequence[AclRule], packets: NDArray[np.void]) -> NDArray[np.bool_]:
    fields = [packets[name] for name in ("src_ip", "dst_ip", *_ACL_NUMBERS)]
    return AclTable(acl).denies(np.column_stack(fields))
