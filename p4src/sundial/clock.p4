// Fabric time, and how far it can be from the root's.

#ifndef SUNDIAL_CLOCK_P4
#define SUNDIAL_CLOCK_P4

#include <sundial_arch.p4>
#include "../headers.p4"

#define GREATER(a, b) (b + (a |-| b))

// Gives every packet the fabric's time, and stores what a commit brings.
control FabricClock(in headers_t hdr, inout metadata_t meta, out bool enabled,
                    inout clock_state_t state) {
    @name("state") ClockState() cell;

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
            cell.apply(meta.recirculated && hdr.clock_state.isValid(), hdr.clock_state.state, state);
            meta.clock_offset = state.offset;
        }
        meta.fabric_clock = meta.clock + meta.clock_offset;
    }
}

// Equation 3.1's second term: the greatest drift since the last message. Tofino cannot multiply,
// so the controller lists the products. An age wraps, so one of 2^30 ticks has `expired`.
control Drift(in bit<32> age, out bit<32> drift, out bool expired) {
    action at_most(bit<32> ticks) {
        drift = ticks;
    }

    table steps {
        key = { age[29:10]: range @name("age"); }
        actions = { at_most; NoAction; }
        const default_action = NoAction;
        size = 256;
    }

    apply {
        drift = 0;
        expired = false;
        // A software switch may handle packets out of the order of their timestamps, which makes
        // an age negative.
        if (age[31:30] == 0) {
            steps.apply();
        } else if (age[31:30] == 1) {
            expired = true;
        }
    }
}

// Keeps the bound's peak, and answers the controller's query.
control ClockReading(inout headers_t hdr, in metadata_t meta, in clock_state_t state,
                     in bit<32> drift) {
    Peak() peaks;
    Accumulator() queries;

    apply {
        bit<32> bound = NO_BOUND;
        if (state.mode == ClockMode.ROOT) {
            bound = 0;
        } else if (state.trusted == 1) {
            bound = state.base + drift;
        }
        bool is_query = !hdr.sundial.isValid();
        bit<32> peak;
        peaks.apply(is_query, bound, peak);
        if (is_query) {
            bit<32> serial;
            queries.apply(0, 1, serial);
            hdr.clock_state = { state };
            hdr.clock_reading = { meta.fabric_clock, bound, peak, serial };
        }
    }
}

#endif
