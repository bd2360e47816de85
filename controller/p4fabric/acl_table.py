"""An ACL as arrays, to match many packets against many rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from p4fabric.acl import FIELD_BITS, AclRule

# A row for each packet: source, destination, protocol, source port and destination port.
Headers = NDArray[np.uint32]

NO_RULE = -1
_PROTO, _FIRST_PORT = 2, 3
_PROTOCOLS_WITH_PORTS = (6, 17)


class AclTable:
    def __init__(self, rules: Sequence[AclRule]) -> None:
        self.rules = rules
        fields = [[rule.ternary(name) for name in FIELD_BITS] for rule in rules]
        ternaries = np.array(fields, np.uint32).reshape(len(rules), len(FIELD_BITS), 2)
        self._values, self._masks = ternaries.transpose(2, 1, 0).copy()  # by field, then rule
        self._needs_ports = self._masks[_FIRST_PORT:].any(0)
        self.deny = np.array([rule.deny for rule in rules], np.bool_)

    def mismatch(self, header: Headers) -> NDArray[np.uint32]:
        """By field and rule, the bits that keep one packet from matching."""
        bits: NDArray[np.uint32] = (self._values ^ header[:, None]) & self._masks
        if header[_PROTO] not in _PROTOCOLS_WITH_PORTS:
            bits[_FIRST_PORT:, self._needs_ports] = 0xFFFF
        return bits

    def first_match(self, headers: Headers) -> NDArray[np.int64]:
        """For each packet, the index of the rule that decides it, or `NO_RULE`."""
        distinct, which = np.unique(headers, axis=0, return_inverse=True)
        matches = (np.flatnonzero(~self.mismatch(header).any(0)) for header in distinct)
        first = np.array([each[0] if len(each) else NO_RULE for each in matches], np.int64)
        return first[which.ravel()]

    def denies(self, headers: Headers) -> NDArray[np.bool_]:
        if not self.deny.any():
            return np.zeros(len(headers), np.bool_)
        return np.append(self.deny, False)[self.first_match(headers)]
