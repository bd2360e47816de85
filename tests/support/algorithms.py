"""A congestion control algorithm on a 100 Gb/s line, with no network: tests play the host."""

from p4fabric_engine.hosts.algorithm import built_in
from p4fabric_engine.hosts.congestion_control import Ack, Sender
from p4fabric_engine.network.agenda import NEVER_PS

LINE_BPS = 10**11
RTT_NS = 10_240
FULL_BYTES = 128_000  # the line's rate for one round trip


class Steered:
    def __init__(self, name, **parameters):
        self._algorithm = built_in(name)
        self._parameters = self._algorithm.new_parameters(parameters)
        self.state = self._algorithm.state.allocate()
        self.sender = Sender.allocate(
            rate_bps=LINE_BPS,
            timer_ps=NEVER_PS,
            line_rate_bps=LINE_BPS,
            min_rate_bps=LINE_BPS * self._algorithm.min_rate_share,
            base_rtt_ps=RTT_NS * 1000,
            full_window_bytes=FULL_BYTES,
            payload_bytes=1000,
        )
        self.call("start")

    def call(self, function, *arguments):
        self._algorithm.functions[function](self.sender, self.state, self._parameters, *arguments)

    def acknowledge(self, size_bytes=1000, **fields):
        self.sender.acked_bytes += size_bytes
        self.call("on_ack", Ack.allocate(acked_bytes=size_bytes, **fields))

    def wait_until(self, time_ps):
        sender = self.sender
        while sender.timer_ps <= time_ps:
            sender.now_ps, sender.timer_ps = sender.timer_ps, NEVER_PS
            self.call("on_timer")
        sender.now_ps = time_ps
