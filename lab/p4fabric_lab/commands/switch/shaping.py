"""How fast a stand-in's ports send, and how much it may queue for them."""

import socket
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyroute2 import IPRoute

_ROOT = 0xFFFFFFFF
_OVERFLOWED = 2**32 - 1  # bytes a second: far more than any port here will send
_LEAST_QUEUE_BYTES = 64 * 1514  # BMv2's queue holds 64 packets
_QUEUE_S = 0.02
_AMPLE_BYTES = 32_000_000


def shaped_rates_bps(interfaces: Mapping[int, str]) -> dict[int, int]:
    """By port, the rate that `tc` holds its interface to, as Mininet's `bw` does.

    A switch that sent faster would leave its backlog in the kernel, where no program sees it.
    """
    from pyroute2 import IPRoute  # which takes a fifth of the time to start

    indexes = {name: index for index, name in socket.if_nameindex()}
    with IPRoute() as kernel:
        rates = {
            port: _shaped_rate_bps(kernel, indexes[name])
            for port, name in interfaces.items()
            if name in indexes
        }
    return {port: rate for port, rate in rates.items() if rate}


def _shaped_rate_bps(kernel: "IPRoute", index: int) -> int | None:
    """That of a TBF at the root, or of an HTB with one class."""
    roots = [each for each in kernel.get_qdiscs(index=index) if each["parent"] == _ROOT]
    kinds, classes = [root.get("TCA_KIND") for root in roots], [*kernel.get_classes(index=index)]
    if kinds == ["tbf"]:
        rate = roots[0].get(("TCA_OPTIONS", "TCA_TBF_PARMS"))["rate"]
    elif kinds == ["htb"] and len(htb := [c for c in classes if c.get("TCA_KIND") == "htb"]) == 1:
        rate = htb[0].get(("TCA_OPTIONS", "TCA_HTB_PARMS"))["ceil"]
    else:
        return None
    return 8 * rate if rate < _OVERFLOWED else None


def default_buffer_bytes(rates_bps: Collection[int]) -> int:
    """One queue may take half of a buffer. Ports without a rate hardly queue at all."""
    queues = [max(_LEAST_QUEUE_BYTES, round(rate * _QUEUE_S / 8)) for rate in rates_bps]
    return min(2 * sum(queues), _AMPLE_BYTES) or _AMPLE_BYTES
