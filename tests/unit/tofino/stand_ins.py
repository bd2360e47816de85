"""Stand-ins for a Tofino's two servers. They keep and check what is written, and carry nothing."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count

import grpc
from finsy.proto import p4r
from ruamel.yaml import YAML

from p4fabric.tofino.bundle import Manifest, Program, bundle_files
from p4fabric.tofino.messages import MESSAGES
from p4fabric_engine.p4runtime.actions import ActionFormat, ActionList
from p4fabric_engine.p4runtime.matches import MatchFormat
from p4fabric_lab.serve.config import load_config
from p4fabric_lab.serve.drivers import new_controller
from p4fabric_lab.tofino.profiles import load_profile
from p4fabric_lab.tofino.reports import p4info_path

INSERT, MODIFY, DELETE = 1, 2, 4


class P4InfoJudge:
    """A `Channel` that holds each write against the P4Info, with the engine's own checks."""

    def __init__(self):
        self.info = None
        self.entries = defaultdict(dict)
        self.others = []
        self.packets = []
        self.answer = lambda frame: frame + bytes(200)
        self._stream = asyncio.Queue()

    def table(self, name):
        [found] = [rows for full, rows in self.entries.items() if full.endswith(name)]
        return found

    async def set_pipeline(self, config):
        self.info = config.p4info
        self._formats = {action.preamble.id: ActionFormat(action) for action in self.info.actions}

    async def runs(self, config):
        return self.info == config.p4info

    async def write(self, updates):
        for update in updates:
            if update.entity.HasField("table_entry"):
                self._apply(update.type, update.entity.table_entry)
            else:
                digest_ids = [0, *(digest.preamble.id for digest in self.info.digests)]
                assert update.entity.digest_entry.digest_id in digest_ids
                self.others.append(update.entity)

    def _apply(self, change, entry):
        [table] = [each for each in self.info.tables if each.preamble.id == entry.table_id]
        name, rows = table.preamble.name, self.entries[table.preamble.name]
        call = None
        if change != p4r.Update.DELETE:
            actions = ActionList(name, table.action_refs, self._formats)
            call = actions.decode(entry.action.action, as_default=entry.is_default_action)
        if entry.is_default_action:
            assert not table.const_default_action_id, name
            rows[None] = call
            return
        form = MatchFormat(name, table.match_fields)
        is_ranked = any(field.kind in ("ternary", "range", "optional") for field in form.fields)
        assert not table.is_const_table, name
        assert (0 < entry.priority < 2**24) if is_ranked else not entry.priority, name
        key = form.decode(entry.match), entry.priority
        assert (key in rows) != (change == p4r.Update.INSERT), name
        rows[key] = call
        if call is None:
            del rows[key]
        assert len(rows.keys() - {None}) <= table.size, name

    async def read(self, entities):
        sizes = {counter.preamble.id: counter.size for counter in self.info.counters}
        cells = [entity for entity in entities if entity.HasField("counter_entry")]
        for cell in (entity.counter_entry for entity in cells):
            assert cell.index.index < sizes[cell.counter_id]
        return cells

    async def send(self, message):
        if message.HasField("packet"):
            self.packets.append(message.packet.payload)
            reply = p4r.PacketIn(payload=self.answer(message.packet.payload))
            self._stream.put_nowait(p4r.StreamMessageResponse(packet=reply))

    async def receive(self):
        return await self._stream.get()


@dataclass
class Call:
    change: int | None  # None for a read
    table: str
    pipe: int
    key: dict
    action: str
    data: dict


class BfRuntimeServer:
    """It gives an id to any name. `registers` has each pipe's value, by field and index."""

    def __init__(self, cpu_port):
        self.calls = []
        self.names = [None]
        self.ports = {}
        self.registers = {}
        self._cpu_port = cpu_port

    def written(self, table):
        return [call for call in self.calls if call.change and call.table.endswith(table)]

    async def start(self, stack):
        handlers = {
            "Write": grpc.unary_unary_rpc_method_handler(self._write),
            "Read": grpc.unary_stream_rpc_method_handler(self._read),
        }
        service = grpc.method_handlers_generic_handler("bfrt_proto.BfRuntime", handlers)
        server = grpc.aio.server(handlers=[service])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        stack.push_async_callback(server.stop, None)
        return port

    def _call(self, change, target, entry):
        def name(number):
            return self.names[number][1]

        key = {name(field.field_id): field.exact.value for field in entry.key.fields}
        data = {name(field.field_id): field.ListFields()[1][1] for field in entry.data.fields}
        action = name(entry.data.action_id) if entry.data.action_id else ""
        self.calls.append(
            Call(change, self.names[entry.table_id][0], target.pipe_id, key, action, data)
        )
        return self.calls[-1]

    async def _write(self, encoded, _):
        request = MESSAGES["WriteRequest"].FromString(encoded)
        for update in request.updates:
            if update.entity.HasField("table_entry"):
                call = self._call(update.type, request.target, update.entity.table_entry)
                if call.table == "$PORT" and update.type == INSERT:
                    self.ports[call.key["$DEV_PORT"]] = call.data
        return b""

    async def _read(self, encoded, context):
        request, response = MESSAGES["ReadRequest"].FromString(encoded), MESSAGES["ReadResponse"]()
        for entity in request.entities:
            if entity.HasField("object_id"):
                table, *parts = (value for _, value in entity.object_id.table_object.ListFields())
                self.names.append((table, parts[0].ListFields()[-1][1] if parts else None))
                response.entities.add(object_id={"id": len(self.names) - 1})
                continue
            call = self._call(None, request.target, entity.table_entry)
            if call.table == "$PORT" and call.key["$DEV_PORT"] not in self.ports:
                await context.abort(grpc.StatusCode.UNKNOWN, "Object not found")
            fields = response.entities.add().table_entry.data.fields
            for number, (table, name) in enumerate(self.names[1:], 1):
                for value in self._values(call, name) if name and table == call.table else ():
                    fields.add(field_id=number, **value)
        yield response.SerializeToString()

    def _values(self, call, name):
        key = next(iter(call.key.values()), b"")
        if call.table == "$PORT":
            value = self.ports[key].get(name)
            return [{"str_val": value}] if isinstance(value, str) else []
        local = int.from_bytes(key) % 128
        ports, queues = (4, 8) if call.table.startswith("tf1") else (8, 16)  # in a group, and each
        if name == "egress_qid_queues":
            own = [local % ports * queues + qid % queues for qid in range(32)]
            return [{"int_arr_val": {"val": own}}]
        fixed = {"pg_id": [local // ports], "num_pipes": [4], "pcie_cpu_port": [self._cpu_port]}
        numbers = fixed.get(name) or self.registers.get((name, int.from_bytes(key)), [0, 0])
        return [{"stream": number.to_bytes(4)} for number in numbers]


def write_bundle(folder, name):
    """The compiler's own P4Info, and nothing where its binary would be."""
    profile = load_profile(name)
    manifest = Manifest(
        profile=name, generation=profile.tofino, pipes=2, features=profile.features, compiler=""
    )
    folder.mkdir()
    program = Program(p4info_path(name).read_bytes(), b"", b"", b"")
    for file, content in bundle_files(manifest, program).items():
        (folder / file).write_bytes(content)
    return manifest


def write_config(folder, topology, ports, tofino=None, **keys):
    """`tofino` gives each switch's further settings."""
    switches = {
        name: {
            "address": f"127.0.0.1:{number}",
            "tofino": {"bundle": "bundle", "ports": ports[name], **(tofino or {}).get(name, {})},
        }
        for name, number in zip(ports, count(1))
    }
    YAML().dump({"topology": topology, "switches": switches, **keys}, folder / "serve.yaml")
    return folder / "serve.yaml"


@asynccontextmanager
async def tofino_fabric(folder, topology, ports, cpu_port, server="bf_switchd", **keys):
    """A daemon's controller, and each of its switches' two servers."""
    async with AsyncExitStack() as stack:
        judges = {name: P4InfoJudge() for name in ports}
        servers = {name: BfRuntimeServer(cpu_port) for name in ports}
        tofino = {
            name: {"server": server, "bf_runtime_port": await each.start(stack)}
            for name, each in servers.items()
        }
        config = load_config(write_config(folder, topology, ports, tofino, **keys))
        yield new_controller(config, judges, stack), judges, servers
