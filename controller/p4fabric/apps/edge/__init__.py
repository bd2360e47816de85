"""What a host's first switch does to its TCP: AC/DC and the rate limiters."""

from p4fabric.blocks.arithmetic import LogTables

WHOLE = 2**16  # as p4src/edge counts a share
# DCTCP's alpha and SPRING's cuts are averages over many such quotients.
SHARES = LogTables.for_error(0.03)
