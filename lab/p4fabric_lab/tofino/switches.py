"""The Tofinos of a daemon's config: their bundles and ports, checked before anything starts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from google.protobuf.text_format import ParseError

from p4fabric.connection import RequestRefusedError
from p4fabric.pipeline import Pipeline
from p4fabric.tofino.bundle import DEVICE_CONFIGS, MANIFEST, P4INFO, Manifest
from p4fabric.tofino.chips import pipe_of
from p4fabric.tofino.driver import Tofino
from p4fabric.tofino.ports import check_port, on_device_ports
from p4fabric.tofino.settings import Server, TofinoSettings
from p4fabric.topology import Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.inputs.fields import validate
from p4fabric_lab.inputs.place import Place, read_text

# Their state would have to be the same in every pipe.
ONE_PIPE_FEATURES = ("scheduler", "sundial")


def load_tofinos(
    settings: Mapping[str, TofinoSettings], topology: Topology, folder: Path, switches: Place
) -> tuple[Topology, dict[str, Tofino]]:
    """The topology comes back with these switches' device ports for its port numbers."""

    @cache
    def pipeline_of(bundle: Path, server: Server) -> Pipeline:
        return Pipeline(bundle / P4INFO, bundle / DEVICE_CONFIGS[server])

    numbers = {
        name: {peer: port.port for peer, port in each.ports.items()}
        for name, each in settings.items()
    }
    renumbered, tofinos = on_device_ports(topology, numbers), {}
    for name, each in settings.items():
        place, bundle = switches.at(name, "tofino"), folder / each.bundle
        text = read_text(bundle / MANIFEST, place.at("bundle"))
        document = parse_document(text, bundle / MANIFEST)
        manifest = validate(Manifest, document.value, document.place)
        _check_ports(name, each, manifest, topology, place.at("ports"))
        _check_pipes(each, manifest, place)
        try:
            pipeline = pipeline_of(bundle, each.server)
        except (OSError, ParseError, UnicodeError) as error:
            raise place.at("bundle").error(f"{bundle} is damaged: {error}") from None
        tofinos[name] = Tofino(each, manifest, pipeline, renumbered.ports[name])
    return renumbered, tofinos


def _check_ports(
    name: str, settings: TofinoSettings, manifest: Manifest, topology: Topology, place: Place
) -> None:
    links = {port.peer: port for port in topology.ports[name].values()}
    peers: dict[int, str] = {}
    for peer, port in settings.ports.items():
        if peer not in links:
            raise place.at(peer).error(f"{name} has no such neighbour; {suggest(peer, links)}")
        if (other := peers.setdefault(port.port, peer)) != peer:
            raise place.at(peer).error(f"port {port.port} already leads to {other}")
        try:
            check_port(port.port, links[peer].rate_bps, manifest)
        except ValueError as error:
            raise place.at(peer).error(str(error)) from None
    if missing := [peer for peer in links if peer not in settings.ports]:
        raise place.error(f"no device port is given for {', '.join(missing)}")


def _check_pipes(settings: TofinoSettings, manifest: Manifest, place: Place) -> None:
    is_stratum = settings.server == "stratum"
    if is_stratum and manifest.generation != 1:
        raise place.at("server").error("Stratum runs on Tofino 1, and the bundle is for Tofino 2")
    reasons = ["Stratum"] * is_stratum + [f for f in ONE_PIPE_FEATURES if f in manifest.features]
    home = pipe_of(manifest.cpu_port)
    for peer, port in settings.ports.items():
        if reasons and pipe_of(port.port) != home:
            raise place.at("ports", peer).error(
                f"port {port.port} is in pipe {pipe_of(port.port)}, and with {reasons[0]} every "
                f"port must be in the CPU's, which is {home}"
            )


@contextmanager
def blaming_bundles(tofinos: Mapping[str, Tofino], config: Path) -> Iterator[None]:
    """For apps that ask a profile for what it was compiled without."""
    try:
        yield
    except RequestRefusedError as refusal:
        if not tofinos:
            raise
        raise Place.of(config).error(f"a Tofino cannot do this: {refusal}") from None
    except LookupError as error:
        if not tofinos or isinstance(error, KeyError | IndexError):
            raise
        manifests = {tofino.manifest for tofino in tofinos.values()}
        held = sorted(f"{m.profile} has {', '.join(('routing', *m.features))}" for m in manifests)
        lack = str(error).partition(": ")[0]
        raise Place.of(config).error(
            f"this asks for more than a Tofino's bundle holds: {lack} ({'; '.join(held)})"
        ) from None
