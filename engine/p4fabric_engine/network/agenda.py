"""One node's next events: a tournament tree over its few sources of events.

Each source (a link's first packet, a port's timer) has one time at most, so there is nothing to
allocate and no branch to mispredict. Events are totally ordered by time, then by source.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.records import Array, Record

_SOURCE_BITS = 11
MAX_SOURCES = 1 << _SOURCE_BITS
# A time and a source share one word. To the picosecond, that lasts 75 minutes.
HORIZON_PS = (1 << (63 - _SOURCE_BITS)) - 1
# In real time, events are rounded up to about a nanosecond, and it lasts 53 days.
REAL_TIME_COARSENESS = 10
NEVER_PS = HORIZON_PS << REAL_TIME_COARSENESS


class Agenda(Record):
    keys: Array[int]  # the root is at 1, and the children of n at 2n and 2n + 1
    leaves: int
    coarseness: int  # how many of a time's low bits are left out
    published_ps: Array[int]  # where the event loop looks for this node's first time


def new_agenda(agenda: Agenda, sources: int) -> None:
    agenda.leaves = 1 << (sources - 1).bit_length()
    keys = agenda.keys = Array.allocate(int, 2 * agenda.leaves)
    keys.values[:] = HORIZON_PS << _SOURCE_BITS
    agenda.published_ps = keys  # an unused slot, until the node joins a network


@kernel
def schedule(agenda: Agenda, source: int, time_ps: int) -> None:
    """Replace a source's time."""
    keys = agenda.keys
    key = min(-(-time_ps >> agenda.coarseness), HORIZON_PS) << _SOURCE_BITS | source
    place = agenda.leaves + source
    while place > 1:
        keys[place] = key
        key = min(key, keys[place ^ 1])
        place >>= 1
    keys[1] = key
    agenda.published_ps[0] = key >> _SOURCE_BITS << agenda.coarseness


@kernel
def first_event(agenda: Agenda) -> tuple[int, int]:
    """Its time and its source."""
    key = agenda.keys[1]
    return key >> _SOURCE_BITS << agenda.coarseness, key & (MAX_SOURCES - 1)
