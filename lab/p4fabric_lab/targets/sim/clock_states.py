"""Every state that a node's clock is in, from a switch's register or from a NIC."""

import numpy as np
from numpy.typing import NDArray

from p4fabric.clocks.reading import TIME_TICKS, Mode
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.native.log import drain, new_log
from p4fabric_engine.native.records import Array
from p4fabric_engine.native.watch import WATCHED_WORDS, Sighting, Watch, start_watch
from p4fabric_engine.network.network import Network
from p4fabric_engine.switch.switch import Switch

STATE = np.dtype(
    [
        (name, np.int64)
        for name in ("time_ps", "node", "offset", "synced_at", "base", "root", "mode", "trusted")
    ]
)
_REGISTER = "sundial_state"
_WORD = 2**32 - 1

States = NDArray[np.void]


class ClockStates:
    """Nodes are numbered with the switches first."""

    def __init__(self, network: Network) -> None:
        self._network, self._switch_count = network, len(network.switches)
        self._logs = [new_log() for _ in network.worlds]
        self._watches = Array.allocate(Watch, self._switch_count)
        self._blank = Array.allocate(int, WATCHED_WORDS)
        self._registers: dict[int, Array[int]] = {}
        for number, host in enumerate(network.hosts, self._switch_count):
            self._watch(host, number, host.nic.clock.watch, host.nic.clock.state.address)

    def _watch(self, node: Switch | Host, number: int, watch: Watch, address: int) -> None:
        log = self._logs[self._network.shard_of(node)]
        start_watch(watch, address, log, number, self._network.now_ps)

    def _follow_programs(self) -> None:
        """A switch that restarts has no register, and then a new one."""
        for number, switch in enumerate(self._network.switches):
            register = switch.loaded.registers[_REGISTER].memory if switch.loaded else self._blank
            if self._registers.get(number) is not register:
                self._registers[number] = register
                switch.datapath.watch = self._watches[number]
                self._watch(switch, number, self._watches[number], register.address)

    def take(self) -> States:
        """Those since the last call, which for each node are in order of time."""
        self._follow_programs()
        seen = np.frombuffer(b"".join(map(drain, self._logs)), Sighting.layout().dtype)
        states = np.zeros(len(seen), STATE)
        states["time_ps"], states["node"] = seen["time_ps"], seen["label"]
        # As p4src/v1model/sundial_arch.p4 packs them, and as `LeafState` does.
        first, second, third, fourth = seen["words"].T
        columns = {
            "synced_at": (first & _WORD, second & _WORD),
            "base": (second & _WORD, abs(third)),
            "root": (second >> 32 & _WORD, fourth),
            "offset": (third % TIME_TICKS, first),
            "mode": (third >> 56, Mode.PRIMARY),
            "trusted": (fourth & 1, third > 0),
        }
        for name, (of_switch, of_nic) in columns.items():
            states[name] = np.where(states["node"] < self._switch_count, of_switch, of_nic)
        return states
