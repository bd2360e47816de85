"""A daemon's config file, checked in full."""

import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from p4fabric.app import App
from p4fabric.channels.elected_channel import Endpoint, Tls
from p4fabric.pipeline import Pipeline
from p4fabric.tofino.driver import Tofino
from p4fabric.topology import Topology
from p4fabric_lab.algorithms import algorithm_of
from p4fabric_lab.dask_client import check_scheduler
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.conflicts import check_conflicts
from p4fabric_lab.inputs.document import Document, override, parse_document
from p4fabric_lab.inputs.fields import validate
from p4fabric_lab.inputs.nodes import find_switch
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.programs import load_apps
from p4fabric_lab.inputs.scenario import load_fabric
from p4fabric_lab.monitoring.plan import MonitorPlan, plan_monitor
from p4fabric_lab.serve.cabling import CablingCheck
from p4fabric_lab.serve.settings import FABRIC_KEYS, ServeSettings, SwitchSettings, TlsSettings
from p4fabric_lab.targets.apps import experiment_apps
from p4fabric_lab.tofino.switches import load_tofinos

_NAMES_LISTED = 5


@dataclass(frozen=True)
class Config:
    path: Path
    settings: ServeSettings
    fabric: Experiment  # without traffic
    switches: Mapping[str, SwitchSettings]
    endpoints: Mapping[str, Endpoint]
    monitor: MonitorPlan
    notes: tuple[str, ...]
    tofinos: Mapping[str, Tofino]
    # A term may begin long after the check, when the user's files have changed or gone.
    pipeline: Pipeline | None
    users_apps: tuple[type[App], ...]

    def new_apps(self) -> list[App]:
        return _apps(self.settings, self.fabric, self.users_apps)


def _apps(
    settings: ServeSettings, fabric: Experiment, users_apps: Sequence[type[App]]
) -> list[App]:
    wants_stamps = bool(settings.transport) and algorithm_of(fabric.transport).wants_stamps
    checks = [CablingCheck()] if settings.check_cabling else []
    built_in = experiment_apps(replace(fabric, apps=()), hpcc_stamps=wants_stamps)
    return [*built_in, *(each() for each in users_apps), *checks]


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    document = reduce(override, overrides, parse_document(read_text(path, Place.of("")), path))
    place = document.place
    settings = validate(ServeSettings, document.value, place)
    keys = {key: value for key in FABRIC_KEYS if (value := getattr(settings, key)) is not None}
    has_all = not (settings.program or any(each.tofino for each in settings.switches.values()))
    if has_all and isinstance(features := keys.get("features", {}), dict):
        keys["features"] = {"link_load": {}} | features  # which the dashboard's map shows
    scenario = load_fabric(Document(keys, place), path)
    fabric = scenario.experiment
    notes = (*scenario.notes, *_check_probing(fabric, place.at("features")))
    _check_hosts(settings, fabric, place)
    switches = _switches(settings, fabric.topology, path.parent, place.at("switches"))
    wanted = {name: each.tofino for name, each in switches.items() if each.tofino}
    topology, tofinos = load_tofinos(wanted, fabric.topology, path.parent, place.at("switches"))
    fabric = replace(fabric, topology=topology)
    tls = _read_tls(settings.tls, path.parent, place.at("tls")) if settings.tls else None
    endpoints = {
        name: Endpoint(each.address, each.device_id, tls, each.server_name)
        for name, each in switches.items()
    }
    if address := settings.decoding.scheduler:
        try:
            check_scheduler(address)
        except ValueError as error:
            raise place.at("decoding", "scheduler").error(str(error)) from None
    pipeline = fabric.program.pipeline() if fabric.program else None
    users_apps = tuple(type(app) for file in fabric.apps for app in load_apps(file))
    tables = [app.tables for app in _apps(settings, fabric, users_apps)]
    monitor = plan_monitor(settings, path.parent, place, tables)
    return Config(
        path, settings, fabric, switches, endpoints, monitor, notes, tofinos, pipeline, users_apps
    )


def _check_probing(fabric: Experiment, place: Place) -> list[str]:
    if fabric.features.simon:
        raise place.at("simon").error("a daemon has no agents on its hosts to send the probes")
    note = "the switches will bounce probes, but the hosts need agents of your own to send them"
    return [place.at("netbouncer").says(note)] if fabric.features.netbouncer else []


def _check_hosts(settings: ServeSettings, fabric: Experiment, place: Place) -> None:
    """A daemon has no traffic to go by, and runs nothing on its hosts."""
    if settings.transport:
        check_conflicts(fabric, place, uses_transport=True)
    balancer = fabric.features.load_balancer
    if balancer and balancer.kind == "presto" and balancer.reorder_buffer:
        raise place.at("features", "load_balancer").error(
            "a daemon cannot give hosts Presto's reordering buffer, so their TCP would get "
            "flowcells out of order; to accept that, set `reorder_buffer: false`"
        )


def _switches(
    settings: ServeSettings, topology: Topology, folder: Path, place: Place
) -> dict[str, SwitchSettings]:
    switches: dict[str, SwitchSettings] = {}
    owners: dict[tuple[str, int], str] = {}
    for name, given in settings.switches.items():
        find_switch(topology, name, place.at(name))
        unset = {k: v for k, v in settings.switch_defaults if k not in given.model_fields_set}
        if given.ticker and not given.ticker.startswith("@"):
            unset["ticker"] = str(folder / given.ticker)
        switch = switches[name] = given.model_copy(update=unset)
        if (other := owners.setdefault((switch.address, switch.device_id), name)) != name:
            raise place.at(name).error(f"{other} has this address and device_id too")
        if switch.server_name and not settings.tls:
            raise place.at(name).error("server_name has no effect without `tls`")
        if switch.interfaces is not None and switch.tofino:
            raise place.at(name, "interfaces").error("a Tofino schedules its own ports")
        ports = sorted(topology.ports[name])
        if switch.interfaces is not None and sorted(switch.interfaces) != ports:
            cause = f"give one for each of its ports, {', '.join(map(str, ports))}, and no other"
            raise place.at(name, "interfaces").error(cause)
    if missing := [name for name in topology.switches if name not in switches]:
        more = f" and {len(missing) - _NAMES_LISTED} more" if missing[_NAMES_LISTED:] else ""
        raise place.error(f"no address is given for {', '.join(missing[:_NAMES_LISTED])}{more}")
    return switches


def _read_tls(settings: TlsSettings, folder: Path, place: Place) -> Tls:
    """The files are tried here, since gRPC would only say that it cannot connect."""
    texts = {key: read_text(folder / name, place.at(key)) for key, name in settings if name}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(folder / settings.authority)
    except ssl.SSLError:
        raise place.at("authority").error(
            f"{settings.authority} holds no PEM certificate"
        ) from None
    if settings.certificate and settings.key:
        try:
            context.load_cert_chain(folder / settings.certificate, folder / settings.key, "")
        except ssl.SSLError:
            cause = f"{settings.key} is not the unencrypted PEM key of {settings.certificate}"
            raise place.at("key").error(cause) from None
    return Tls(**{key: text.encode() for key, text in texts.items()})
