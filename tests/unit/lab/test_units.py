import pytest

from p4fabric.units import format_time, parse_rate_bps, parse_size_bytes, parse_time_ns


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_time_ns, "0.001ms", 1000),
        (parse_time_ns, "1.5 \N{MICRO SIGN}s", 1500),
        (parse_time_ns, 0, 0),
        (parse_rate_bps, "2.5Gbps", 2_500_000_000),
        (parse_rate_bps, "100 Mb/s", 100_000_000),
        (parse_size_bytes, "1KB", 1000),
        (parse_size_bytes, "1KiB", 1024),
    ],
)
def test_quantities_are_read_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_time_ns, 10, "has no unit"),
        (parse_time_ns, "-1ms", "is not a time"),
        (parse_rate_bps, "10GBps", "unknown unit"),
        (parse_size_bytes, "1Mb", "unknown unit"),
        (parse_size_bytes, "1,5MB", "unknown unit|is not a size"),
    ],
)
def test_an_ambiguous_quantity_is_refused(parse, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_a_time_is_printed_in_its_largest_whole_unit():
    assert [format_time(ns) for ns in (0, 999, 1500, 10**9)] == ["0 ns", "999 ns", "1.5 us", "1 s"]
