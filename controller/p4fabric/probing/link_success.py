"""Each link's chance of passing a probe, from the paths' (NetBouncer's section 5).

Coordinate descent minimises  sum (y - product of x)^2 + sum lambda x (1 - x)  over x in [0, 1].
A link on n paths then comes out as perfect unless it loses over lambda / 2n. The paper's lambda of
1 suits its own n of 576, and would hide 12.5% where n is 4. So here lambda is 2n times the loss
that is to be overlooked.
"""

import numpy as np
from numpy.typing import NDArray

from p4fabric.probing.bounce_plan import BouncePlan, Indexes
from p4fabric.sketch import compiled

_MOST_ROUNDS = 200
_PRECISION = 0.1  # of the loss that is overlooked


def link_success(
    plan: BouncePlan, path_success: NDArray[np.float32], overlooked: float
) -> NDArray[np.float64]:
    """NaN stands for a path that was not measured, and for a link that has only such paths."""
    paths, by_link = plan.paths, plan.by_link
    success = _path_means(by_link.indptr, by_link.indices, path_success)
    measured = np.flatnonzero(~np.isnan(success))

    def sweep(links: NDArray[np.int64]) -> bool:
        incidence = paths.indptr, paths.indices, by_link.indptr, by_link.indices
        step = _sweep(links, *incidence, path_success, 2 * overlooked, success)
        return step > _PRECISION * overlooked

    for _ in range(_MOST_ROUNDS):
        if not sweep(measured):
            break
        # Most links are soon at 1, and stay there.
        for _ in range(_MOST_ROUNDS):
            if not sweep(np.flatnonzero(success < 1 - overlooked)):
                break
    return success


@compiled
def _path_means(
    link_starts: Indexes, link_paths: Indexes, path_success: NDArray[np.float32]
) -> NDArray[np.float64]:
    means = np.empty(len(link_starts) - 1)
    for link in range(len(means)):
        total = count = 0.0
        for path in link_paths[link_starts[link] : link_starts[link + 1]]:
            if not np.isnan(path_success[path]):
                total += path_success[path]
                count += 1
        means[link] = total / count
    return means


@compiled
def _sweep(
    links: NDArray[np.int64],
    path_starts: Indexes,
    path_links: Indexes,
    link_starts: Indexes,
    link_paths: Indexes,
    path_success: NDArray[np.float32],
    penalty_per_path: float,
    success: NDArray[np.float64],
) -> float:
    """Moves each of `links` to its best value, given the others. Returns the greatest move."""
    greatest = 0.0
    for link in links:
        squares = products = penalty = 0.0
        for path in link_paths[link_starts[link] : link_starts[link + 1]]:
            if np.isnan(path_success[path]):
                continue
            others = 1.0
            for place in range(path_starts[path], path_starts[path + 1]):
                if path_links[place] != link:
                    others *= success[path_links[place]]
            squares += others * others
            products += others * path_success[path]
            penalty += penalty_per_path
        if squares > penalty:
            best = min(max((products - penalty / 2) / (squares - penalty), 0.0), 1.0)
        else:  # the objective is concave, so its least is at an end
            best = 1.0 if squares <= 2 * products else 0.0
        greatest = max(greatest, abs(best - success[link]))
        success[link] = best
    return greatest
