"""What a test needs to run servers of its own on loopback."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from support.command import SCRIPTS, output_of, started
from support.waiting import PATIENCE_S

_ON_LOOPBACK = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"


def free_port(kind=socket.SOCK_STREAM):
    """Only for a server that cannot be given port 0."""
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def identity(folder, name, alias=None):
    """A certificate that is its own authority, and its key. `alias` is like IP:127.0.0.1."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    names = "-addext", f"subjectAltName={alias or f'DNS:{name}'}"
    output_of("openssl", *request.split(), *names, "-out", paths[0], "-keyout", paths[1])
    return paths


@contextmanager
def dask_cluster(folder, *workers):
    """A client, and the processes by name: "scheduler", and these workers of one thread each."""
    distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
    file = str(folder / "cluster.json")
    commands = {"scheduler": ("scheduler", "--port", "0")} | {
        name: ("worker", "--name", name, "--no-nanny", "--nthreads", "1") for name in workers
    }
    with ExitStack() as stack:
        processes = {}
        for name, words in commands.items():
            command = SCRIPTS / "dask", *words, *_ON_LOOPBACK, "--scheduler-file", file
            process = started(*command, cwd=folder, stderr=subprocess.DEVNULL)
            processes[name] = stack.enter_context(process)
        client = stack.enter_context(distributed.Client(scheduler_file=file, timeout=PATIENCE_S))
        client.wait_for_workers(len(workers), timeout=PATIENCE_S)
        yield client, processes
