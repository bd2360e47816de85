"""Turns FastLane's notices on, and gives each port its caps."""

from collections.abc import Mapping
from functools import partial

from finsy.proto import p4r

from p4fabric.app import App, Fabric
from p4fabric.entries import default_entry, entry
from p4fabric.features.fastlane import NOTICE_BYTES, FastLaneSettings
from p4fabric.switch import Switch
from p4fabric.topology import CPU_PORT

COUNTER, CAPPED = "fastlane.notices.packets", 1
_METER = "fastlane.rate.ports"
_SESSION = 32  # as in p4src/v1model/notice_shell.p4
_BUFFER_SHARE = 0.025


async def _set_meters(switch: Switch, rates_per_s: Mapping[int, int], burst: int) -> None:
    meter_id, updates = switch.pipeline.id_of("meters", _METER), []
    for port, rate in rates_per_s.items():
        config = p4r.MeterConfig(cir=rate, cburst=burst, pir=rate, pburst=burst)
        cell = p4r.MeterEntry(meter_id=meter_id, index=p4r.Index(index=port), config=config)
        updates.append(p4r.Update(type=p4r.Update.MODIFY, entity=p4r.Entity(meter_entry=cell)))
    with switch.session() as client:
        await client.write_updates(updates)


class FastLane(App):
    def __init__(self, settings: FastLaneSettings) -> None:
        self._settings = settings

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._install, fabric))

    async def _install(self, fabric: Fabric, switch: Switch) -> None:
        settings, ports = self._settings, fabric.topology.ports[switch.name]
        usual_bytes = _BUFFER_SHARE * switch.capabilities.buffer_bytes / len(ports)
        waiting = max(1, int((settings.buffer or usual_bytes) / NOTICE_BYTES))
        rates_per_s = {
            number: max(1, int(settings.bandwidth * port.rate_bps / (8 * NOTICE_BYTES)))
            for number, port in ports.items()
        }
        await switch.keep("notice meters", partial(_set_meters, switch, rates_per_s, waiting))
        host_ports = [n for n, port in ports.items() if port.peer in fabric.topology.host_by_name]
        await switch.install(
            "fastlane", [entry("fastlane.host_ports", {"port": n}, "remark") for n in host_ports]
        )
        # Where ingress cannot read depths, every port would look idle.
        sees_depths = switch.queues is not None and switch.queues.abilities.obeys_data_plane
        borrows = int(settings.work_conserving and sees_depths)
        await switch.set_default(
            default_entry("fastlane.caps", "limit", waiting=waiting, borrows=borrows)
        )
        if switch.pipeline.has("tables", "notice_exit.mode"):  # Tofino deflects, and clones nothing
            await switch.set_clone_session(_SESSION, [CPU_PORT])
            await switch.set_default(default_entry("notice_exit.mode", "on"))
        await switch.set_default(default_entry("fastlane.mode", "on"))
