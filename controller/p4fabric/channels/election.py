"""Chooses one controller for a whole fabric, by nothing but P4Runtime's arbitration.

Every controller keeps a stream to every switch. A standby bids in term 0, which any primary
outranks. Once most of the switches that it hears have no primary, it bids in a term above all that
it has seen. A primary that is outranked at any switch stands down.

A switch is slow to notice a client that hangs or is cut off. So the primary keeps raising its id at
a few witnesses, and a standby takes over if that stands still for the length of the lease.

A controller that is replaced though it lives was too slow for that lease, and its successor may
be too. It waits twice as long before it takes over again, so that the two do not swap for ever.
"""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from p4fabric.app import all_but_stragglers
from p4fabric.channels.elected_channel import (
    NUMBER_BITS,
    Ballot,
    ElectedChannel,
    Endpoint,
    rank_of,
    term_of,
)
from p4fabric.channels.turns import Turns

_BEAT_S = 0.25
_WITNESSES = 3
_MOST_LEASES, _BEATS_TO_FORGET = 32, 240
# A program on its way to a switch takes twice its size in memory.
_PUSHES, _PUSH_TURN_S = 32, 0.5

_log = logging.getLogger(__name__)


class Election:
    """Call `connect`, then `win` and `lose` in turn, and `close`."""

    def __init__(self) -> None:
        self._ballot = Ballot(1 + secrets.randbelow(2**NUMBER_BITS - 1))
        self.channels: dict[Endpoint, ElectedChannel] = {}
        self._streams: dict[ElectedChannel, asyncio.Task[None]] = {}
        self._bids: dict[ElectedChannel, asyncio.Task[None]] = {}
        self._highest_term = 0
        self._leases = 1  # that it waits for
        self._pushes = Turns(_PUSHES, _PUSH_TURN_S)

    @property
    def is_primary(self) -> bool:
        return self._ballot.term > 0

    async def connect(self, endpoints: Iterable[Endpoint], timeout_s: float) -> None:
        """To these and no others. Streams that are open already stay so."""
        former = self.channels
        self.channels = {
            each: former.get(each) or ElectedChannel(each, self._ballot, self._pushes, timeout_s)
            for each in sorted(endpoints, key=lambda each: (each.address, each.device_id))
        }
        for channel in self.channels.values():
            channel.timeout_s = timeout_s
            if channel not in self._streams:
                self._streams[channel] = asyncio.create_task(channel.run())
        await self._settle()
        for endpoint in former.keys() - self.channels.keys():
            channel = former[endpoint]
            self._streams.pop(channel).cancel()
            if bid := self._bids.pop(channel, None):
                bid.cancel()
            await channel.close()

    async def close(self) -> None:
        await self.connect((), 0)

    @property
    def _has_rival(self) -> bool:
        """Whether another controller leads at least half of the switches that are heard."""
        heard = self._heard()
        led = sum(c.has_primary and term_of(c.advised_id) > 0 for c in heard)
        return 0 < len(heard) <= 2 * led

    async def win(self, lease_s: Callable[[], float]) -> None:
        """Stand by until this controller should be the primary, and then become it."""
        beats, silent_beats, seen, has_said = 0, 0, self._advised_ids(), False
        while self._has_rival or not self._heard():
            if self._has_rival and not has_said:
                has_said = True
                _log.info("standing by")
            # Beats are counted, not timed, or a standby that had been held up would take over.
            if not await self._beat_passes(while_standing_by=True):
                continue
            if not (witnesses := list(self._witnesses())):
                continue  # it is the switches that are held up, and the primary may be well
            self._bid(witnesses)  # BMv2 tells a backup of a new id only if it asks
            before, seen = seen, self._advised_ids()
            silent_beats = silent_beats + 1 if seen == before and self._has_rival else 0
            if (beats := beats + 1) > _BEATS_TO_FORGET and not silent_beats:
                self._leases = 1
            if silent_beats * _BEAT_S > self._leases * lease_s():
                break
        await self._change_term(self._highest_term + 1)

    async def lose(self) -> None:
        """Hold the lease until another controller outranks this one, and then stand down."""
        while not self._is_outranked():
            if await self._beat_passes(while_standing_by=False):
                self._bid(self._witnesses())
        self._leases = min(2 * self._leases, _MOST_LEASES)
        await self._change_term(0)

    def _is_outranked(self) -> bool:
        return any(rank_of(each.advised_id) > self._ballot.rank for each in self._heard())

    async def _beat_passes(self, *, while_standing_by: bool) -> bool:
        """False, and at once, if the switches' advice calls for a change of role."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_BEAT_S):
                while True:
                    await self._ballot.changed.wait()
                    self._ballot.changed.clear()
                    if while_standing_by and self._heard() and not self._has_rival:
                        await self._settle()
                        return False
                    if not while_standing_by and self._is_outranked():
                        return False
        self._bid(channel for channel in self._heard() if not channel.has_bid_in_term)
        return True

    def _heard(self) -> list[ElectedChannel]:
        heard = [channel for channel in self.channels.values() if channel.is_connected]
        self._highest_term = max([self._highest_term, *(term_of(c.advised_id) for c in heard)])
        return heard

    def _witnesses(self) -> Iterable[ElectedChannel]:
        return itertools.islice((c for c in self._heard() if c.is_settled.is_set()), _WITNESSES)

    def _advised_ids(self) -> Mapping[ElectedChannel, int]:
        return {channel: channel.advised_id for channel in self._heard()}

    def _bid(self, channels: Iterable[ElectedChannel]) -> None:
        for channel in channels:
            if channel not in self._bids or self._bids[channel].done():
                self._bids[channel] = asyncio.create_task(channel.bid())

    async def _change_term(self, term: int) -> None:
        """A bid that is under way is made again in the new term, once it has been answered."""
        self._ballot.term = term
        self._bid(self._heard())
        await asyncio.sleep(0)
        await self._settle()

    async def _settle(self) -> None:
        await all_but_stragglers(c.is_settled.wait() for c in self.channels.values())
