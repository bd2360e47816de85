// XCP (Katabi et al., SIGCOMM 2002) as Sharma et al. approximate it (NSDI 2017). After each interval
// a port finds a rise that is the same for all flows, and a fall in proportion to each one's rate.
// A packet is told the rate that its flow should reach in an interval, and the sender works out
// that packet's share of the change. As in the approximation, nothing tracks what was given out.
//
// The two are combined here, not at the sender, as only then can a path's tightest port be told.

#ifndef FEEDBACK_XCP_P4
#define FEEDBACK_XCP_P4

#include "../lib/arithmetic.p4"
#include "port_load.p4"

control Xcp(inout headers_t hdr, in metadata_t meta) {
    PortLoad() port_load;
    WindowSum(512, true) spans;  // each flow's add up to the interval
    LogArithmetic(2048) per_flow;
    LogArithmetic(2048) per_byte;
    LogArithmetic(2048) of_rate;
    Latch(512) rises;
    Latch(512) falls;
    Allow() allow;

    bool enabled;
    bit<32> interval = 0;
    port_load_t load;
    bit<32> shuffled = 0;
    bit<32> more_bytes = 0;
    bit<32> less_bytes = 0;
    bit<32> rise_kbps = 0;
    bit<32> fall_kbps = 0;
    bit<32> offer_kbps = 0;

    action off() {
        enabled = false;
    }

    action on(bit<32> interval_ns) {
        enabled = true;
        interval = interval_ns;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    // For fairness' sake, an eighth of the traffic changes hands. These amounts are doubled.
    action start_shuffle() {
        shuffled = load.sent_bytes >> 2;
        more_bytes = load.spare_bytes | load.excess_bytes;
    }

    action reduce_shuffle() {
        shuffled = shuffled |-| more_bytes;
    }

    action add_shuffle() {
        more_bytes = load.spare_bytes + shuffled;
        less_bytes = load.excess_bytes + shuffled;
    }

    action add_rise() {
        offer_kbps = hdr.feedback.rate_kbps |+| rise_kbps;
    }

    action take_fall() {
        offer_kbps = offer_kbps |-| fall_kbps;
    }

    apply {
        mode.apply();
        if (enabled && IS_IN_DATA_QUEUE(hdr)) {
            bit<32> span_ns = 0;
            if (hdr.feedback.isValid()) {
                span_ns = hdr.feedback.span_ns;
            }
            port_load.apply(hdr, meta, load);
            bit<32> all_spans_ns;
            spans.apply(load.port, load.restarts, span_ns, all_spans_ns);
            bit<32> new_rise = 0;
            bit<32> new_share = 0;
            if (load.restarts) {
                start_shuffle();
                reduce_shuffle();
                add_shuffle();
                per_flow.apply(more_bytes, all_spans_ns, new_rise);
                per_byte.apply(less_bytes, load.sent_bytes, new_share);
            }
            bit<32> fall_share;
            rises.apply(load.port, load.restarts, new_rise, rise_kbps);
            falls.apply(load.port, load.restarts, new_share, fall_share);
            if (hdr.feedback.isValid()) {
                add_rise();
                of_rate.apply(fall_share, hdr.feedback.rate_kbps, fall_kbps);
                take_fall();
                allow.apply(hdr.feedback, offer_kbps, interval);
            }
        }
    }
}

#endif
