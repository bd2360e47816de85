"""Sets recorded connections up for replay, and gathers the packets that they send."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.records import Flow, SharedByHosts, Turn
from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.native.log import drain, new_log
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_NS, ps_per_byte
from p4fabric_engine.network.network import HEADROOM_BYTES
from p4fabric_engine.network.pause_frames import PRIORITIES
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import new_packet_pool
from p4fabric_engine.replay.connection import Sent, Side, Stage, Step, replay_connection
from p4fabric_engine.replay.streams import Integers, Recording, Stream, places, sending_times

# What an application asked for, and what its host chose as the connection opened.
CALL_FIELDS = (
    *("src_ip", "dst_ip", "src_port", "dst_port", "protocol", "priority", "skips_handshake"),
    *("hint", "start_ps", "rate_bps", "size_bytes", "deadline_ps"),
)


@dataclass(frozen=True)
class Trace:
    """`packets` are `Sent` records, whose headers are in `frames`."""

    packets: NDArray[np.void]
    frames: bytes


@dataclass(frozen=True)
class Replayed:
    """The trace has each flow's data in order, and then its ACKs. `steps` are `Step` records."""

    trace: Trace
    is_exact: NDArray[np.bool_]
    steps: NDArray[np.void]


class Replayer:
    """`calls` has a column for each of `CALL_FIELDS`, and `hosts` a MAC and a rate for each IP."""

    def __init__(
        self,
        recording: Recording,
        calls: dict[str, Integers],
        transport: Transport,
        hosts: dict[int, tuple[int, int]],
    ) -> None:
        self._recording, self._hosts, count = recording, hosts, len(calls["start_ps"])
        self._flows = Array.allocate(Flow, count)
        self._opening = self._flows.values.copy()
        for name in CALL_FIELDS:
            self._opening[name] = calls[name]
        self._opening["number"], self._opening["stop_ps"] = np.arange(count), NEVER_PS
        self._shared = SharedByHosts.allocate(flows=self._flows, flow_count=count)
        line_bps = max(rate_bps for _, rate_bps in hosts.values())
        transport.configure(self._shared, line_bps)
        self._turns = Array.allocate(Turn, 1)
        self._world = World.allocate(header_packets=new_packet_pool(HEADROOM_BYTES))
        self._staged: dict[int, Host] = {}
        self._step_dtype = np.dtype(
            {
                "names": ["step", "state"],
                "formats": [Step.layout().dtype, transport.algorithm.state.layout().dtype],
                "offsets": [0, Step.size()],
                "itemsize": Step.size() + self._shared.control.state_bytes,
            }
        )

    def replay(self, flows: Integers, *, with_steps: bool = False) -> Replayed:
        ends = np.column_stack([2 * flows, 2 * flows + 1]).ravel()
        self._flows.values[flows] = self._opening[flows]
        packets, sides, _values = self._lay_out(ends)
        frames, steps = new_log(), new_log()
        stage = Stage.allocate(
            world=self._world,
            frames=frames,
            steps=steps if with_steps else 0,
            has_clock=self._recording.has_clock,
        )
        kept_to_log = np.zeros(len(flows), bool)
        for index, number in enumerate(flows.tolist()):
            flow = self._flows[number]
            stage.source, stage.destination = (self._nic(ip) for ip in (flow.src_ip, flow.dst_ip))
            kept_to_log[index] = replay_connection(
                stage, flow, sides[2 * index], sides[2 * index + 1]
            )
        results = sides.values
        is_same = results["digest"] == self._recording.digests[ends]
        is_same &= results["made"] == results["recorded"]
        made = packets.values.compress(packets.values["held"] > 0)
        return Replayed(
            Trace(made, drain(frames)),
            kept_to_log & is_same.reshape(-1, 2).all(axis=1),
            np.frombuffer(drain(steps), self._step_dtype),
        )

    def _lay_out(self, ends: Integers) -> tuple[Array[Any], Array[Any], list[Integers]]:
        """Room for their packets, their sides, and the values that those point into."""
        counts, times_ns = sending_times(self._recording, ends)
        packets, sides = Array.allocate(Sent, len(times_ns)), Array.allocate(Side, len(ends))
        sent, owners = packets.values, np.repeat(ends, counts)
        sent["flow"], sent["is_ack"], sent["number"] = owners // 2, owners % 2, places(counts)
        sent["time_ps"] = self._opening["start_ps"][owners // 2] + times_ns * PS_PER_NS
        sides.values["sent"] = packets.address + (np.cumsum(counts) - counts) * Sent.size()
        sides.values["recorded"] = counts
        cursors, held = sides.values["cursors"], []
        for stream in range(cursors.shape[1]):
            runs = self._recording.streams[Stream(stream)]
            values, lengths = runs.of(ends), runs.lengths[ends]
            cursors["next"][:, stream] = values.ctypes.data + 8 * (np.cumsum(lengths) - lengths)
            cursors["left"][:, stream] = lengths
            held.append(values)
        return packets, sides, held

    def _nic(self, ip: int) -> Any:
        if ip not in self._staged:
            mac, rate_bps = self._hosts[ip]
            host = self._staged[ip] = Host(ip, mac)
            host.nic.shared, host.port.ps_per_byte = self._shared, ps_per_byte(rate_bps)
            for priority in range(PRIORITIES):
                host.nic.lanes[priority].turns = self._turns
        return self._staged[ip].nic
