"""An end host, with one port."""

from p4fabric_engine.hosts.records import ARRIVAL_SOURCE, Nic
from p4fabric_engine.network.agenda import new_agenda


class Host:
    def __init__(self, ip: int, mac: int) -> None:
        self.ip = ip
        self.nic = Nic.allocate(ip=ip, mac=mac)
        new_agenda(self.nic.agenda, sources=2)
        self.port = self.nic.port
        self.port.agenda, self.port.arrival_source = self.nic.agenda, ARRIVAL_SOURCE

    def strand(self) -> None:
        """It will never be let send again, so its flows count as stalled."""
        self.nic.shared.stranded_hosts += not self.nic.is_stranded
        self.nic.is_stranded = True
