"""`p4fabric bench --only switch` runs from end to end. Its figures are no test's to judge."""

import json

from support.command import P4FABRIC, output_of
from support.emulation import needing


@needing("bmv2")
def test_the_benchmark_carries_tcp_over_live_and_bmv2():
    arguments = "--only", "switch", "--set", "duration=50ms", "--format", "json"
    [benchmark] = json.loads(output_of(P4FABRIC, "bench", *arguments))
    assert all(benchmark["measures"][f"{target}_tcp_bps"] > 0 for target in ("live", "bmv2"))
