"""Mininet's kinds of node and link, made quick to start. None of them sets up an interface."""

import os
from typing import Any

from mininet import node
from mininet.link import Intf, Link

# Without -c: mnexec would close every descriptor that the limit allows, one by one.
_MNEXEC_OPTIONS = "-d"


class Host(node.Host):
    def startShell(self, mnopts: str = _MNEXEC_OPTIONS) -> None:  # noqa: N802
        super().startShell(mnopts)


class Switch(node.Node):
    """A name for commands to run under, in our namespace. Its shell starts with the first."""

    portBase = 1  # noqa: N815

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        Intf("lo", self, port=0, up=None)

    def startShell(self, mnopts: str = _MNEXEC_OPTIONS) -> None:  # noqa: N802
        self.pid = os.getpid()

    def _need_shell(self) -> None:
        if not self.shell:
            super().startShell(_MNEXEC_OPTIONS)

    def cmd(self, *words: Any, **options: Any) -> Any:
        self._need_shell()
        return super().cmd(*words, **options)

    def sendCmd(self, *words: Any, **options: Any) -> None:  # noqa: N802
        self._need_shell()
        super().sendCmd(*words, **options)


class Cable(Link):
    def makeIntfPair(self, *_: object, **__: object) -> None:  # noqa: N802
        """The testbed has made the interfaces already."""
