"""Each queue's wait, from the waits along paths (SIMON: Geng et al., NSDI 2019, equation 5).

There are fewer independent paths than queues, and LASSO picks the answer in which few queues hold
anything. Unlike the paper's, no wait may be negative. It is solved by coordinate descent.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from p4fabric.sketch import compiled

Times = NDArray[np.float64]

_MOST_SWEEPS = 2000
_PRECISION = 1e-4  # of the penalty


def queue_waits(paths: sparse.csc_array, path_waits: Times, penalty: float) -> Times:
    """The w >= 0 that minimises |path_waits - paths w|^2 + penalty |w|_1.

    `paths` says whether each path passes each queue. NaN stands for a path whose probe was lost,
    and for a queue that has only such paths.
    """
    return _descend(paths.indptr, paths.indices, path_waits, penalty)


def indistinct_queues(paths: sparse.csc_array, is_measured: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those that the very same probes passed as another. Only the sum of their waits is known."""
    marks = np.random.default_rng(0).integers(1, 2**40, len(is_measured)) * is_measured
    sums = paths.T @ marks
    _, which, counts = np.unique(sums, return_inverse=True, return_counts=True)
    is_indistinct: NDArray[np.bool_] = (counts[which] > 1) & (sums > 0)
    return is_indistinct


@compiled
def _descend(
    starts: NDArray[np.int32], paths: NDArray[np.int32], path_waits: Times, penalty: float
) -> Times:
    weights = np.where(np.isnan(path_waits), 0.0, 1.0)
    residuals = np.where(np.isnan(path_waits), 0.0, path_waits)
    waits, probes = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for queue in range(len(waits)):
        for path in paths[starts[queue] : starts[queue + 1]]:
            probes[queue] += weights[path]
    for _ in range(_MOST_SWEEPS):
        greatest = 0.0
        for queue in np.flatnonzero(probes):
            own, unexplained = paths[starts[queue] : starts[queue + 1]], -penalty / 2
            for path in own:
                unexplained += residuals[path]
            if step := max(unexplained / probes[queue], -waits[queue]):
                waits[queue] += step
                greatest = max(greatest, abs(step))
                for path in own:
                    residuals[path] -= step * weights[path]
        if greatest <= _PRECISION * penalty:
            break
    return np.where(probes > 0, waits, np.nan)
