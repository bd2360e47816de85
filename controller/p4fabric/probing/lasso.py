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
    weights = 1.0 - np.isnan(path_waits)
    probes, waits = paths.T @ weights, np.zeros(paths.shape[1])
    residuals = np.nan_to_num(path_waits).astype(float)
    _descend(paths.indptr, paths.indices, weights, probes, float(penalty), residuals, waits)
    return np.where(probes > 0, waits, np.nan)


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
    paths: NDArray[np.int32],
    weights: Times,
    probes: Times,
    penalty: float,
    residuals: Times,
    waits: Times,
) -> None:
    for _ in range(_MOST_SWEEPS):
        greatest = 0.0
        for queue in range(len(waits)):
            if probes[queue] == 0:
                continue
            own, unexplained = paths[starts[queue] : starts[queue + 1]], -penalty / 2
            for path in own:
                unexplained += residuals[path]
            step = max(unexplained / probes[queue], -waits[queue])
            if step != 0:
                waits[queue] += step
                greatest = max(greatest, abs(step))
                for path in own:
                    residuals[path] -= step * weights[path]
        if greatest <= _PRECISION * penalty:
            break
