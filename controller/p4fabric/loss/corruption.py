"""Which ACL rule, with one bit flipped, would drop the packets that were lost (section 5.5.2).

Beyond the paper, a rule is a suspect only if it stands where the flip could have that effect.
"""

from typing import NamedTuple

import numpy as np

from p4fabric.acl import FIELD_BITS
from p4fabric.acl_table import NO_RULE, AclTable, Headers


class Suspect(NamedTuple):
    """`rule` is an index. `field` and `bit` are None for a permit, where many flips would do."""

    rule: int
    field: str | None = None
    bit: int | None = None


def suspect_rules(acl: AclTable, lost: Headers) -> list[Suspect]:
    """`acl` is what the switch should hold. Packets that it means to drop are left out."""
    lost = np.unique(lost, axis=0)
    lost = lost[~acl.denies(lost)]
    if not len(lost):
        return []
    deciding = acl.first_match(lost)

    # A deny rule that has come to cover them all, ahead of whatever permits them.
    mismatch = acl.mismatch(lost[0])
    for header in lost[1:]:
        mismatch |= acl.mismatch(header)
    ahead = deciding.min(initial=len(acl.deny), where=deciding != NO_RULE)
    one_bit_off = np.bitwise_count(mismatch[:, :ahead]).sum(0) == 1
    suspects = []
    for rule in np.flatnonzero(acl.deny[:ahead] & one_bit_off).tolist():
        field = int(mismatch[:, rule].argmax())
        bit = int(mismatch[field, rule]).bit_length() - 1
        suspects.append(Suspect(rule, list(FIELD_BITS)[field], bit))

    # The one rule that permits them all, which now denies them or leaves them to a later rule.
    if deciding[0] != NO_RULE and (deciding == deciding[0]).all():
        suspects.append(Suspect(int(deciding[0])))
    return suspects
