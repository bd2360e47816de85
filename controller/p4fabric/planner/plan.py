"""Whom each node takes its time from, before and after a time-out."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class NodePlan:
    """A node without a backup parent keeps listening to its parent.

    `backup_depth` is the most hops from a root that local recovery can leave it at. `depth` is
    None for a node that has failed or has no path to the root.
    """

    parent: str | None
    backup_parent: str | None
    depth: int | None
    backup_depth: int | None


@dataclass(frozen=True)
class Plan:
    """`unprotected` has the reason for each node that one failure can leave unsynchronized."""

    root: str
    backup_root: str | None
    nodes: Mapping[str, NodePlan]
    unprotected: Mapping[str, str]
