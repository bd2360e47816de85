// For each path, how many flows sent on it in the last ten bins of time, and how many of those have
// stalled. A flow counts once, in the bin of its latest segment.

#ifndef BLINK_WINDOW_P4
#define BLINK_WINDOW_P4

const bit<32> BLINK_PATHS = 512;
typedef bit<9> path_t;  // a prefix and one of its next hops
typedef bit<32> bin_t;

const bin_t WINDOW_BINS = 10;
// Ten counts of 12 bits, the newest lowest, so that to slide is to shift.
typedef bit<120> bins_t;
const bins_t ONE_IN_EACH_BIN = 0x001_001_001_001_001_001_001_001_001_001;

struct flow_counts_t {
    bit<12> active;
    bit<12> stalled;
}

bins_t aged(in bins_t counts, in bin_t age) {
    return age < WINDOW_BINS ? counts << ((bit<8>)age * 12) : 0;
}

bit<12> sum_of(in bins_t counts) {
    return (counts * ONE_IN_EACH_BIN)[119:108];
}

// Enters a flow, or withdraws one that was entered `age` bins ago. Gives the counts without it.
control FlowWindows(in path_t path, in bin_t now, in bool enters, in bin_t age, in bool is_stalled,
                    out flow_counts_t others) {
    register<bit<272>>(BLINK_PATHS) windows;

    apply {
        bit<272> window;
        windows.read(window, (bit<32>)path);
        bin_t elapsed = now - window[271:240];
        bins_t active = aged(window[239:120], elapsed);
        bins_t stalled = aged(window[119:0], elapsed);
        bins_t flow = aged(1, age);
        bins_t stall = is_stalled ? flow : 0;
        if (!enters) {
            active = active - flow;
            stalled = stalled - stall;
        }
        others = { sum_of(active), sum_of(stalled) };
        if (enters) {
            active = active + flow;
            stalled = stalled + stall;
        }
        windows.write((bit<32>)path, now ++ active ++ stalled);
    }
}

#endif
