"""The decoders hash as Tofino's compiler says that the chip will."""

import numpy as np
import pytest

from p4fabric.sketch import locate
from p4fabric_lab.tofino.profiles import load_profile, ready_profiles
from p4fabric_lab.tofino.reports import stored_report

SKETCHES = [
    name
    for name in ready_profiles()
    if load_profile(name).stages and {"flow_radar", "loss_radar"} & {*load_profile(name).features}
]


def crc(message, poly, init, reverse, final_xor):
    """Bit by bit, in the model of Williams's "Painless Guide to CRC Error Detection"."""

    def reflected(value, width):
        return int(f"{value:0{width}b}"[::-1], 2) if reverse else value

    polynomial, register = int(poly, 16), int(init, 16)
    width = polynomial.bit_length() - 1
    for byte in message:
        register ^= reflected(byte, 8) << width - 8
        for _ in range(8):
            register <<= 1
            register ^= polynomial * (register >> width)
    return reflected(register, width) ^ int(final_xor, 16)


@pytest.mark.parametrize("name", SKETCHES)
def test_the_one_crc_in_use_gives_the_published_check_values(name):
    (parameters,) = stored_report(name).crcs
    # CRC-32/ISO-HDLC's check value, and its residue after the final XOR.
    assert crc(b"123456789", **parameters) == 0xCBF43926
    assert crc(b"123456789\x26\x39\xf4\xcb", **parameters) == 0xDEBB20E3 ^ 0xFFFFFFFF


@pytest.mark.parametrize("name", SKETCHES)
def test_the_decoders_find_the_cells_that_tofinos_crc_gives(name):
    (parameters,) = stored_report(name).crcs

    def of_words(*words):
        return crc(b"".join((word % 2**32).to_bytes(4) for word in words), **parameters)

    items = np.random.default_rng(8).integers(0, 2**32, (20, 6), np.uint32)
    salt, width = 0x9E3779B9, 16_384
    cells, _, checks = locate(items, 4, width, salt)
    for key, found, check in zip(items[:, :4].tolist(), cells, checks, strict=True):
        forward, backward = of_words(salt, *key), of_words(salt, *key[::-1])
        mixed = of_words(forward + backward) | of_words(forward - backward) << 32
        assert found.tolist() == [row * width + (mixed >> 16 * row) % width for row in range(4)]
        assert check == forward >> 16
