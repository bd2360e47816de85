"""Where ECN marks begin, for a port of any rate."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

# A slower port needs as many packets as this to stay busy.
_LEAST_SCALED_BYTES = 30_000


class EcnProfile(NamedTuple):
    """The share of marks rises from none at Kmin to `pmax` at Kmax, and is all from there."""

    rate_bps: int
    kmin_bytes: int
    kmax_bytes: int
    pmax: float


# Both as in the HPCC paper's evaluation.
DCTCP_PROFILE = EcnProfile(10 * 10**9, 30_000, 30_000, 1)
DCQCN_PROFILE = EcnProfile(25 * 10**9, 100_000, 400_000, 0.2)


def profile_at(rate_bps: int, profiles: Sequence[EcnProfile]) -> EcnProfile:
    """That of the nearest rate, scaled in proportion."""
    nearest = min(profiles, key=lambda profile: abs(log(profile.rate_bps / rate_bps)))
    least_scale = _LEAST_SCALED_BYTES / max(nearest.kmin_bytes, _LEAST_SCALED_BYTES)
    scale = max(rate_bps / nearest.rate_bps, least_scale)
    kmin_bytes, kmax_bytes = round(nearest.kmin_bytes * scale), round(nearest.kmax_bytes * scale)
    return EcnProfile(rate_bps, kmin_bytes, kmax_bytes, nearest.pmax)
