"""The schemes that Sundial is compared with (sections 3.6.1.1 and 3.6.1.4).

None of them reports a bound. As in the paper, each is given that of equation 3.1, which follows
from when its messages arrive. So they are calculated, not simulated.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_DRIFT = 200e-6
CONTROLLER_DELAY_NS = 100e6


@dataclass(frozen=True)
class Scheme:
    """A node that cannot tell whether its parent still hears the root must allow for a recovery."""

    interval_ns: float
    recovery_ns: float = 0
    hop_error_ns: float = 5
    uses_tree: bool = True

    def bound_ns(self, depth: ArrayLike, age_ns: ArrayLike) -> NDArray[np.float64]:
        """`age_ns` is the time since the last message."""
        hops = np.asarray(depth)
        doubt_ns = np.asarray(age_ns) + self.recovery_ns * (hops > 1)
        return np.asarray(self.hop_error_ns * hops + MAX_DRIFT * doubt_ns * (hops > 0), np.float64)

    def silence_ns(self) -> float:
        """The longest wait for a message, when a link fails and the controller mends the tree."""
        missed = np.ceil(CONTROLLER_DELAY_NS / self.interval_ns) if self.uses_tree else 0
        return float((missed + 1) * self.interval_ns)


PTP = Scheme(2e9, recovery_ns=2e9)
PTP_DTP = Scheme(5e3, recovery_ns=CONTROLLER_DELAY_NS)
HUYGENS = Scheme(2e9, hop_error_ns=0, uses_tree=False)
FREQUENT = Scheme(90e3, recovery_ns=CONTROLLER_DELAY_NS)
SYNCHRONOUS = Scheme(90e3)

RIVALS = {"PTP": PTP, "PTP+DTP": PTP_DTP, "Huygens": HUYGENS}
STEPS = {"PTP, frequent messages": FREQUENT, "PTP, frequent and synchronous": SYNCHRONOUS}
