"""The table through which an experiment breaks a switch. The controller never touches it."""

from ipaddress import IPv4Address

from finsy.proto import p4r

from p4fabric.entries import entry
from p4fabric.pipeline import fabric_pipeline

BLACKHOLE_TABLE = "ingress.faults.blackhole"
BLACKHOLE_ACTION = "ingress.faults.swallow"


def blackhole_update(dst: IPv4Address, *, present: bool = True) -> p4r.Update:
    """The write that makes a switch silently drop what is bound for `dst`, or stop doing so."""
    rule = entry(BLACKHOLE_TABLE, {"dst": int(dst)}, BLACKHOLE_ACTION)
    return fabric_pipeline().update("INSERT" if present else "DELETE", rule)
