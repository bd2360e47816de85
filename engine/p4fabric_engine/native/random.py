"""SplitMix64 (Steele, Lea and Flood, 2014): each user of randomness owns one word of state."""

import hashlib

import numpy as np

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.records import Record


class Generator(Record):
    state: int


def derive_seed(seed: int, purpose: str) -> int:
    """A generator's first state, which no other purpose's draws can change."""
    digest = hashlib.blake2b(f"{seed}:{purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@kernel
def random_bits(generator: Generator) -> np.uint64:
    bits = np.uint64(generator.state) + np.uint64(0x9E3779B97F4A7C15)
    generator.state = int(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def random_fraction(generator: Generator) -> float:
    """Uniform in [0, 1)."""
    return float(random_bits(generator) >> np.uint64(11)) * 2.0**-53
