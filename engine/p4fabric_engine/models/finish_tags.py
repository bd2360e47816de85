"""Where each active flow's last packet ends, in the virtual time of fair queueing."""

from typing import Annotated

from p4fabric_engine.models import rank_tree
from p4fabric_engine.models.rank_tree import RANK_MASK, RankTree
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.pool import Pool, give_back, take
from p4fabric_engine.native.records import Record


class Tag(Record):
    link: int
    flow: int
    finish: int


class FinishTags(Record):
    tags: Pool
    count: int
    by_flow: Annotated[RankTree, Inline()]
    by_finish: Annotated[RankTree, Inline()]  # as it was when the tag was last looked at


@cold_kernel
def tag_of(tags: FinishTags, flow: int, now: int) -> Tag:
    """A flow that has none gets one that finishes `now`."""
    tag = Tag(rank_tree.bucket(tags.by_flow, flow))
    if not tag:
        tag = Tag(take(tags.tags))
        tag.flow, tag.finish = flow, now
        rank_tree.set_bucket(tags.by_flow, flow, tag.address)
        rank_tree.push(tags.by_finish, now, tag.address)
        tags.count += 1
    return tag


@kernel
def next_due(tags: FinishTags) -> int:
    """No flow finishes before this, in 32 bits. There must be one."""
    return rank_tree.least_rank(tags.by_finish)


@cold_kernel
def review_next(tags: FinishTags) -> None:
    """Forget the flow that is due, unless it has sent more since."""
    due = next_due(tags)
    tag = Tag(rank_tree.pop(tags.by_finish, due))
    if tag.finish & RANK_MASK != due:
        rank_tree.push(tags.by_finish, tag.finish, tag.address)
        return
    rank_tree.set_bucket(tags.by_flow, tag.flow, 0)
    give_back(tags.tags, tag.address)
    tags.count -= 1
