"""One switch on a bench: packets go in, and whatever comes out is collected."""

from p4fabric_engine.network.network import Network
from p4fabric_engine.switch.switch import Switch, SwitchSettings

MICROSECOND_PS = 10**6


class Bench:
    def __init__(self, config=None, ports=range(16), **settings):
        self.switch = Switch("s1", ports, SwitchSettings(**settings))
        self.network = Network([self.switch])
        self.loaded = self.switch.load(config) if config else None
        self.packets, self.digests = [], []
        self.switch.on_packet = lambda port, data: self.packets.append((port, data))
        self.switch.on_digest = lambda name, values: self.digests.append((name, values))

    def send(self, data, port=1, wait_ps=100 * MICROSECOND_PS):
        """The (port, bytes) of each packet that leaves because of this one."""
        self.packets.clear()
        self.network.inject(self.switch, port, bytes(data))
        self.network.run_for(wait_ps)
        return list(self.packets)
