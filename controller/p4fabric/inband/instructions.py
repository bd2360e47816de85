"""The instruction bitmap of INT 2.1, as far as the fabric's switches can obey it."""

from collections.abc import Iterable
from typing import Literal, get_args

# In the order of their bits, from the most significant.
Instruction = Literal["node", "ports", "latency", "queue", "ingress_time", "egress_time"]

STACK_WORDS = 60  # as in p4src/v1model/int_arch.p4
FIXED_BYTES = 24  # UDP, the shim and the INT-MD header


def bitmap(instructions: Iterable[Instruction]) -> int:
    return sum(0x8000 >> get_args(Instruction).index(name) for name in set(instructions))


def words_of_bit(bit: int) -> int:
    """Bit 0 is the most significant. Bits 4 to 6 ask for 8 bytes."""
    return 2 if 4 <= bit <= 6 else 1


def hop_words(instructions: Iterable[Instruction]) -> int:
    return sum(words_of_bit(get_args(Instruction).index(name)) for name in set(instructions))
