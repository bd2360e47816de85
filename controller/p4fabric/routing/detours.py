"""Links that work, but that routes should keep off where there is another way."""

import asyncio
from dataclasses import dataclass

from p4fabric.topology import Port


@dataclass(frozen=True)
class Detour:
    """`ports` has both directions of each link. Without `leaves`, it holds for all traffic."""

    ports: frozenset[Port]
    leaves: frozenset[str] | None = None

    def applies_to(self, leaf: str) -> bool:
        return self.leaves is None or leaf in self.leaves


class Detours:
    def __init__(self) -> None:
        self.in_force: tuple[Detour, ...] = ()
        self._changed = asyncio.Event()

    def add(self, detour: Detour) -> None:
        self._set((*self.in_force, detour))

    def remove(self, detour: Detour) -> None:
        self._set(tuple(each for each in self.in_force if each is not detour))

    def _set(self, detours: tuple[Detour, ...]) -> None:
        self.in_force = detours
        self._changed.set()
        self._changed = asyncio.Event()

    async def differs_from(self, detours: tuple[Detour, ...]) -> None:
        while self.in_force == detours:
            await self._changed.wait()
