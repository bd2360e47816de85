"""Calls a function as process 1 of new network, process and mount namespaces.

Its interfaces and ports are its own, so runs never meet. When process 1 ends, the kernel kills all
that it started and removes the interfaces; and it ends when we do, even by SIGKILL. So nothing is
ever left to clean up, and nothing of another's can be removed by mistake.
"""

import gc
import os
import pkgutil
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.targets import Progress

ISOLATE = (
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"),
)


def call_isolated(
    function: str, progress: Progress, *arguments: object, interactive: bool = False
) -> Any:
    """`function` is "module:name". It is given a `Progress`, and then the arguments."""
    ours, theirs = Pipe()
    code = f"from {__name__} import serve; serve({theirs.fileno()})"
    with theirs:
        child = subprocess.Popen(
            [*ISOLATE, sys.executable, "-P", "-c", code],
            pass_fds=[theirs.fileno()],
            env={"GRPC_VERBOSITY": "ERROR", **os.environ},
            stdin=None if interactive else subprocess.DEVNULL,
            start_new_session=not interactive,
        )
    with ours, child:
        try:
            ours.send((function, arguments))
            while True:
                kind, content = ours.recv()
                if kind == "result":
                    child.wait()
                    return content
                if kind == "error":
                    raise content
                getattr(progress, kind)(*content)
        except (EOFError, ConnectionError):
            raise RunError(f"the emulation ended early, with status {child.wait()}") from None
        finally:
            child.kill()


class _Relay:
    def __init__(self, parent: Connection) -> None:
        self._parent = parent

    def stage(self, text: str) -> None:
        self._parent.send(("stage", (text,)))

    def advance(self, fraction: float, simulated_ns: int) -> None:
        self._parent.send(("advance", (fraction, simulated_ns)))


def serve(descriptor: int) -> NoReturn:
    """The child's side."""
    gc.set_threshold(100_000)  # as for the command: imports make many objects that last
    os.set_inheritable(descriptor, False)
    parent = Connection(descriptor)
    try:
        function, arguments = parent.recv()
        parent.send(("result", pkgutil.resolve_name(function)(_Relay(parent), *arguments)))
    except (BadInputError, RunError, KeyboardInterrupt) as error:
        parent.send(("error", error))
    except Exception as error:
        traceback.print_exc()
        parent.send(("error", RunError(f"the emulation failed: {error!r}")))
    sys.stdout.flush()
    os._exit(0)
