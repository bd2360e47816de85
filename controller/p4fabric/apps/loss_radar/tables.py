"""LossRadar's tables, beside `losses`, `findings` and `gaps`."""

import pyarrow as pa

_SPAN = [("time_ns", pa.int64()), ("until_ns", pa.int64())]

TABLES = {
    # The figures behind each finding of loss, which has the same time, kind and place.
    "incidents": pa.schema(
        [
            *_SPAN,
            ("kind", pa.string()),
            ("place", pa.string()),
            ("packets", pa.int64()),
            ("named_packets", pa.int64()),
            ("flows", pa.int64()),
        ]
    ),
    # coverage is "full", "black_box" or "none". cells is the width of a row of the link's digest.
    "loss_coverage": pa.schema(
        [
            ("upstream", pa.string()),
            ("downstream", pa.string()),
            ("coverage", pa.string()),
            ("cells", pa.int64()),
        ]
    ),
    # until_ns is null while the detour is in force, and dst_ip if it is for all traffic.
    "detours": pa.schema(
        [*_SPAN, ("place", pa.string()), ("dst_ip", pa.string()), ("failed_probes", pa.int64())]
    ),
}
