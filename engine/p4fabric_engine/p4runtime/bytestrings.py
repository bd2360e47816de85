"""P4Runtime's integers: big-endian, of any length when received, and shortest when sent."""

from p4fabric_engine.p4runtime.errors import invalid

# P4Info gives no width to an `error` or a plain enum. p4c numbers their members in this many bits.
SYMBOL_BITS = 32


def decode(data: bytes, width: int, name: str) -> int:
    value = int.from_bytes(data)
    if not data or value >> width:
        raise invalid(f"{name} takes {width} bits, not {_shown(data)}")
    return value


def encode(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def decode_signed(data: bytes, width: int, name: str) -> int:
    """The `width` bits of the value's two's complement."""
    value = int.from_bytes(data, signed=True)
    if not data or value >> width - 1 not in (0, -1):
        raise invalid(f"{name} takes {width} bits with a sign, not {_shown(data)}")
    return value % (1 << width)


def encode_signed(bits: int, width: int) -> bytes:
    value = bits - (bits >> width - 1 << width)
    return value.to_bytes(max(value, ~value).bit_length() // 8 + 1, signed=True)


def _shown(data: bytes) -> str:
    return f"0x{data[:32].hex()}{'...' * (len(data) > 32)}" if data else "an empty string"
