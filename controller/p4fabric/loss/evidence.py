"""What is known of lost packets, and the causes that it can point to."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property

import numpy as np

from p4fabric.acl_table import Headers
from p4fabric.loss.digest import Flags, Ints

NONE = -1
DST_COLUMN = 1


class Cause(IntEnum):
    UNKNOWN = 0
    CONGESTION = 1
    BLACKHOLE = 2
    RANDOM = 3
    LOOP = 4

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Evidence:
    """One element per packet lost on one link, in the order in which they were sent."""

    time_ns: Ints
    headers: Headers
    ip_id: Ints
    serial: Ints  # among all that the upstream switch forwarded
    syn: Flags
    expiring: Flags  # its TTL was to run out in the next switch
    in_queue: Flags  # it never left the upstream switch
    link_silent: Flags  # heartbeats were being lost too

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, which: Flags | Ints | slice) -> "Evidence":
        return Evidence(*(getattr(self, each.name)[which] for each in fields(self)))

    def __add__(self, later: "Evidence") -> "Evidence":
        names = (each.name for each in fields(self))
        return Evidence(*(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names))

    @cached_property
    def flow(self) -> Ints:
        """Numbered from 0."""
        as_bytes = np.ascontiguousarray(self.headers, np.uint32).view("V20").ravel()
        return np.unique(as_bytes, return_inverse=True)[1]

    @cached_property
    def previous(self) -> Ints:
        """The index of the same flow's last loss, or `NONE`."""
        order = np.argsort(self.flow, kind="stable")
        previous = np.full(len(self), NONE)
        previous[order[1:]] = np.where(np.diff(self.flow[order]) == 0, order[:-1], NONE)
        return previous

    @cached_property
    def id_step(self) -> Ints:
        return np.where(self.previous == NONE, 0, (self.ip_id - self.ip_id[self.previous]) % 2**16)

    @property
    def follows(self) -> Flags:
        """Whether its flow's packet just before was lost too, going by IP IDs."""
        return np.equal(self.id_step, 1)

    @property
    def skips(self) -> Flags:
        """Whether some of its flow's packets got through since the last was lost."""
        return self.id_step > 1
