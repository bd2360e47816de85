"""Queries: a client asks servers for data, and each answers as soon as it has the request.

A query is a group of flows. The two patterns are those of Zats et al., "DeTail" (SIGCOMM 2012).
"""

from abc import abstractmethod
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from p4fabric_lab.inputs.fields import Count, Name, Size
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.sizes import load_sizes
from p4fabric_lab.inputs.traffic_items import Arrivals, Flows, TrafficContext, flows_of

_T = TypeVar("_T")
_Integers = NDArray[np.int64]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_OneOrMore = Annotated[list[_T], Field(min_length=1), BeforeValidator(_listed)]


class _Queries(Arrivals):
    """Each client begins `per_second` queries at random times.

    A response's size is any of `size`, all as likely, or is drawn from the distribution `sizes`.
    """

    per_second: Annotated[float, Field(gt=0, le=1e9, strict=True)]
    size: _OneOrMore[Size] | None = None
    sizes: Any = None
    request: Size = 10
    clients: _OneOrMore[Name] | None = None
    servers: _OneOrMore[Name] | None = None

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if (self.size is None) == (self.sizes is None):
            raise ValueError("give either `size`, one or a list, or `sizes`, a distribution")
        return self

    @property
    @abstractmethod
    def _mean_requests(self) -> float: ...

    @abstractmethod
    def _draw_requests(
        self, clients: _Integers, servers: _Integers, random: np.random.Generator
    ) -> tuple[_Integers, _Integers, _Integers]:
        """For each request: its query, its server, and whether it waits for the last response."""

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        clients = _hosts(self.clients, context, place.at("clients"))
        servers = _hosts(self.servers, context, place.at("servers"))
        self._check_servers(len(servers) - bool(np.isin(clients, servers).any()), place)
        span_ns = max(0, context.stop_ns(self.start, self.stop, place) - self.start)
        expected = self.per_second * len(clients) * span_ns / 1e9
        context.check_room(2 * expected * self._mean_requests, place)
        starts_ns = self.start + np.sort(random.uniform(0, span_ns, random.poisson(expected)))
        asking = random.choice(clients, len(starts_ns))
        query, server, waits = self._draw_requests(asking, servers, random)
        ends = np.column_stack([asking[query], server])
        if self.size:
            responses = random.choice(self.size, len(query))
        else:
            distribution = load_sizes(self.sizes, context.folder, place.at("sizes"))
            responses = distribution.draw(len(query), random)
        sizes = np.broadcast_arrays(self.request, responses)
        return flows_of(
            ends,
            ends[:, ::-1],
            starts_ns[query, np.newaxis],
            np.column_stack(sizes),
            group=query[:, np.newaxis],
            follows=np.column_stack([waits, np.ones_like(waits)]),
        )

    def _check_servers(self, others: int, place: Place) -> None:
        """`others` is how many every client can ask."""
        if others < 1:
            raise place.error("a client needs a server other than itself")


class RequestResponse(_Queries):
    """A query makes `sequence` requests, each to any server once the last has been answered."""

    sequence: Annotated[Count, Field(le=10_000)] = 1

    @property
    def _mean_requests(self) -> float:
        return self.sequence

    def _draw_requests(
        self, clients: _Integers, servers: _Integers, random: np.random.Generator
    ) -> tuple[_Integers, _Integers, _Integers]:
        query, step = np.divmod(np.arange(len(clients) * self.sequence), self.sequence)
        chosen = clients[query]
        while (is_own := chosen == clients[query]).any():
            chosen[is_own] = random.choice(servers, is_own.sum())
        return query, chosen, np.minimum(step, 1)


class PartitionAggregate(_Queries):
    """A query asks as many different servers at once as any one of `workers` says."""

    workers: _OneOrMore[Count]

    @property
    def _mean_requests(self) -> float:
        return float(np.mean(self.workers))

    def _check_servers(self, others: int, place: Place) -> None:
        if (most := max(self.workers)) > others:
            raise place.at("workers").error(f"a client has {others} servers to ask, not {most}")

    def _draw_requests(
        self, clients: _Integers, servers: _Integers, random: np.random.Generator
    ) -> tuple[_Integers, _Integers, _Integers]:
        counts = random.choice(self.workers, len(clients))
        chosen = [
            random.choice(servers[servers != client], count, replace=False)
            for client, count in zip(clients, counts, strict=True)
        ]
        query = np.repeat(np.arange(len(clients)), counts)
        return query, np.concatenate([servers[:0], *chosen]), np.zeros_like(query)


def _hosts(names: list[str] | None, context: TrafficContext, place: Place) -> _Integers:
    if names is None:
        return np.arange(len(context.topology.hosts))
    return np.unique([context.host_index(name, place.at(n)) for n, name in enumerate(names)])
