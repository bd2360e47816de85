"""Each queue's wait, from the waits along paths (SIMON: Geng et al., NSDI 2019, equation 5).

There are fewer independent paths than queues, and LASSO picks the answer in which few queues hold
anything. The paper takes a queue to be constant over an interval, and all probes to be as noisy as
each other. Neither holds for a deep queue under TCP, so `mean_waits` departs from both.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from p4fabric.sketch import compiled

Floats = NDArray[np.float64]

_MOST_SWEEPS = 500
_PRECISION = 1e-3  # of the noise


def mean_waits(paths: sparse.csc_array, phases: Floats, path_waits: Floats, noise: float) -> Floats:
    """`paths` says whether each probe passes each queue, and `phases` when it left, from 0 to 1.

    NaN stands for a probe that was lost, and for a queue that has only such probes. `noise` is how
    far a short queue's wait strays from its mean. A queue's wait is a straight line from the
    interval's start to its end, and a second fit takes a probe's variance to grow with its wait.
    """
    is_measured, path_waits = ~np.isnan(path_waits), np.nan_to_num(path_waits)
    ends = [sparse.diags_array(shares) @ paths for shares in (1 - phases, phases)]
    lines = sparse.hstack(ends, format="csc")
    waits = lasso(lines, path_waits, is_measured * 1.0, noise)
    waits = lasso(lines, path_waits, is_measured / (1 + lines @ waits / noise), noise)
    return np.where(paths.T @ is_measured, waits.reshape(2, -1).mean(0), np.nan)


def lasso(matrix: sparse.csc_array, values: Floats, weights: Floats, penalty: float) -> Floats:
    """The x >= 0 that minimises  sum weights (values - matrix x)^2 + sum penalty x.

    Each x's penalty is scaled by the mean of its rows' weights, so that these do not shrink it.
    """
    squares = matrix.power(2).T
    curvatures, unweighted = squares @ weights, squares @ (weights > 0)
    penalties = penalty * curvatures / np.where(unweighted > 0, unweighted, 1)
    solution, residuals = np.zeros(matrix.shape[1]), values.astype(float)
    columns = matrix.indptr, matrix.indices, matrix.data.astype(float)
    _descend(*columns, weights, curvatures, penalties, _PRECISION * penalty, residuals, solution)
    return solution


def indistinct_queues(paths: sparse.csc_array, is_measured: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those that the very same probes passed as another. Only the sum of their waits is known."""
    marks = np.random.default_rng(0).integers(1, 2**40, len(is_measured)) * is_measured
    sums = paths.T @ marks
    _, which, counts = np.unique(sums, return_inverse=True, return_counts=True)
    is_indistinct: NDArray[np.bool_] = (counts[which] > 1) & (sums > 0)
    return is_indistinct


@compiled
def _descend(
    starts: NDArray[np.int32],
    rows: NDArray[np.int32],
    entries: Floats,
    weights: Floats,
    curvatures: Floats,
    penalties: Floats,
    precision: float,
    residuals: Floats,
    solution: Floats,
) -> None:
    """Moves each unknown in turn to its best value, given the others."""
    for _ in range(_MOST_SWEEPS):
        greatest = 0.0
        for column in range(len(solution)):
            if curvatures[column] == 0:
                continue
            pull = -penalties[column] / 2
            for place in range(starts[column], starts[column + 1]):
                pull += entries[place] * weights[rows[place]] * residuals[rows[place]]
            step = max(pull / curvatures[column], -solution[column])
            if step != 0:
                solution[column] += step
                greatest = max(greatest, abs(step))
                for place in range(starts[column], starts[column + 1]):
                    residuals[rows[place]] -= step * entries[place]
        if greatest <= precision:
            break
