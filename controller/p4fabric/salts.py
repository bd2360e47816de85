"""What makes one switch's hashes unlike another's."""

import hashlib


def salt(purpose: str, switch: str) -> int:
    """32 bits that look random, and are the same in every run."""
    return int.from_bytes(hashlib.sha256(f"{purpose} {switch}".encode()).digest()[:4])
