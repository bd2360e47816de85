// Fabric time, and how far it can be from the root's.

#ifndef SUNDIAL_CLOCK_P4
#define SUNDIAL_CLOCK_P4

#include <sundial_arch.p4>
#include "../headers.p4"

// Gives every packet the offset of the fabric's time, and stores the one that a commit brings.
control ClockOffset(in headers_t hdr, inout metadata_t meta, out bool enabled) {
    StoredOffset() stored;

    action off() {
        enabled = false;
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled) {
            stored.apply(meta.commits, hdr.clock_state, meta.clock_offset);
        }
    }
}

control FabricClock(inout metadata_t meta) {
    TimeSum() sum;

    action coarsen() {
        REPACK(meta.coarse_fabric_clock, COARSE(meta.fabric_clock));
    }

    apply {
        sum.apply(meta.clock, meta.clock_offset, meta.fabric_clock);
        coarsen();
    }
}

// Equation 3.1's second term: the greatest drift since the last message. Tofino cannot multiply,
// so the controller lists the products. An age wraps, so one of 2^30 ticks has expired.
#define HAS_EXPIRED(age) (age[31:30] == 1)
control Drift(in bit<32> age, out bit<32> drift) {
    bit<32> units;

    // A range must start at the edge of a nibble.
    action round_down() {
        units = age >> 10;
    }

    action at_most(bit<32> ticks) {
        drift = ticks;
    }

    RANGES(256) table steps {
        key = { units[19:0]: range @name("age"); }
        actions = { at_most; NoAction; }
        const default_action = NoAction;
        size = 256;
    }

    apply {
        drift = 0;
        round_down();
        // A software switch may handle packets out of the order of their timestamps, which makes
        // an age negative.
        if (age[31:30] == 0) {
            steps.apply();
        }
    }
}

// Keeps the bound's peak, and answers the controller's query.
control ClockReading(inout headers_t hdr, inout metadata_t meta, in bit<32> drift) {
    FabricClock() fabric_clock;
    Peak() peaks;
    Accumulator() queries;

    action tell_time() {
        hdr.clock_reading.time[47:32] = meta.fabric_clock[47:32];
        REPACK(hdr.clock_reading.time[31:0], meta.fabric_clock[31:0]);
        hdr.command.time = meta.coarse_fabric_clock;
    }

    apply {
        bit<32> bound;
        if (hdr.clock_state.mode == MODE(ROOT)) {
            bound = 0;
        } else if (hdr.clock_state.trusted == 1) {
            bound = hdr.clock_state.base + drift;
        } else {
            bound = NO_BOUND;
        }
        bit<32> peak;
        peaks.apply(hdr.command.op, bound, peak);
        fabric_clock.apply(meta);
        if (hdr.command.op == Op.READ) {
            hdr.clock_reading = { 0, bound, GREATER(peak, bound), 0 };
            tell_time();
            queries.apply(0, 1, hdr.clock_reading.serial);
        }
    }
}

#endif
