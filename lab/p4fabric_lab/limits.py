"""The largest inputs that are accepted. docs/scenarios.md lists them for users."""

# Set by the widths of the fields in HPCC's per-hop stamp.
MAX_SWITCHES = 4095
MAX_LINK_RATES = 16
MAX_HPCC_PATH_SWITCHES = 15

# The simulator advances by the least link delay at a time.
MIN_DELAY_NS = 10
MAX_DELAY_NS = 10**9
MIN_RATE_BPS = 10**4
MAX_RATE_BPS = 10**13
MIN_BUFFER_BYTES = 4 * 10**3
MAX_BUFFER_BYTES = 2 * 10**9
MAX_TIME_NS = 3600 * 10**9

MAX_PLANNED_SWITCHES = 32_768  # `p4fabric plan` runs none of them
MAX_HOSTS = 65_536
MAX_LINKS = 262_144
MAX_FLOWS = 4_000_000
MAX_FLOW_BYTES = 10**12
MAX_QUEUE_ROWS = 20_000_000
MAX_THREADS = 64
MAX_SWEEP_RUNS = 10_000

MAX_YAML_BYTES = 2 * 10**6
MAX_NESTING = 32  # of lists and mappings; a scenario needs about six
MAX_FILE_BYTES = 256 * 10**6
# Counted with aliases expanded, since a few lines of them can stand for billions of values.
MAX_YAML_VALUES = 1_000_000
