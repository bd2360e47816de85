// How many distinct keys a window has had (Sharma et al., NSDI 2017).
//
// As in the paper, each bucket keeps the most leading zeros among the hashes of its keys. A
// pipeline cannot take the buckets' harmonic mean. So it keeps the chance that a new key would raise
// a bucket, and adds the inverse of that chance whenever one does: the historic inverse probability
// estimator (Cohen, PODS 2014). p4fabric.blocks.cardinality fills the tables.

#ifndef CARDINALITY_P4
#define CARDINALITY_P4

#include <window_cells.p4>
#include "curve.p4"

// There is a count in each of the `slots`. `bucket` is one of those that `slot` has to itself, chosen by a
// hash of the key, and `hashed` is 16 other bits of that hash. `restarts` is true at a slot's
// first packet in `window`. `keys` is in 256ths of a key and leaves this packet out, so with
// `restarts` it is the count of the whole window before.
control Cardinality(in cell_index_t slot, in cell_index_t bucket, in bit<16> hashed,
                    in bool has_key, in bit<32> window, in bool restarts, out bit<32> keys)(
        bit<32> slots, bit<32> buckets) {
    WindowPeak(buckets) peaks;
    WindowSum(slots, false) misses;
    Curve(512) steps;
    WindowSum(slots, true) estimates;

    bit<8> rank = 0;
    bit<32> stamp = window;
    bit<32> held;
    bit<32> gain = 0;

    action rank_as(bit<8> value, bit<32> wide_value) {
        rank = value;
        stamp = window | wide_value;
    }

    table ranks {
        key = { hashed: lpm @name("hashed"); }
        actions = { rank_as; NoAction; }
        const default_action = NoAction;
        size = 17;
    }

    action take_rank() {
        held = held - window;
    }

    action add_misses(bit<32> chance) {
        gain = chance;
    }

    // By how much the chance grows that a new key changes nothing.
    table gains {
        key = {
            held: ternary @name("held");
            rank: exact @name("rank");
        }
        actions = { add_misses; NoAction; }
        const default_action = NoAction;
        size = 256;
    }

    apply {
        if (has_key) {
            ranks.apply();
            peaks.apply(bucket, stamp, held);
            take_rank();
            gains.apply();
        }
        bit<32> miss_chance;
        misses.apply(slot, restarts, gain, miss_chance);
        bit<32> step = 0;
        if (gain != 0) {
            steps.apply(miss_chance, step);
        }
        estimates.apply(slot, restarts, step, keys);
    }
}

#endif
