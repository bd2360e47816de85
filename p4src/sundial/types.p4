// Sundial's state and messages. docs/sundial.md describes them. Times are in clock ticks.

#ifndef SUNDIAL_TYPES_P4
#define SUNDIAL_TYPES_P4

const bit<16> SUNDIAL_GROUP = 1;  // the multicast group of a switch's children
const bit<32> NO_BOUND = 0xFFFFFFFF;
const bit<32> NO_ROOT = 0;

enum bit<8> ClockMode {
    PRIMARY = 0,
    BACKUP = 1,
    ROOT = 2,
    EVICTED = 3
}

#define MODE(name) ((bit<8>)ClockMode.name)

// On a commit, the state to store. On the answer to a query, the present one.
// A root leaves what it knew of its own root alone, so it has a true bound again if it is deposed.
header clock_state_h {
    bit<48> offset;     // fabric time, less the oscillator's
    bit<32> synced_at;  // T_last_sync, by the oscillator
    bit<32> heard_at;   // when the time-out began
    bit<32> base;       // epsilon_base
    bit<32> root;
    bit<8> generation;  // of the role that `mode` belongs to
    bit<8> mode;
    bit<8> trusted;     // 1 if the last message agreed with this clock
}

// Follows a command. Each egress adds its clock to `time` and each ingress takes its own away, so
// no wait in a queue counts.
header sundial_h {
    bit<48> time;
    bit<16> hops;
    bit<32> base;  // the receiver's
    bit<32> root;
    bit<32> check;
}

// Tofino's shell sends egress the offset in this.
header clock_bridge_h {
    bit<48> offset;
}

header clock_reading_h {
    bit<48> time;
    bit<32> bound;
    bit<32> peak;    // the greatest bound since the last query
    bit<32> serial;  // counts queries, which shows whether that one's answer was lost
}

#endif
