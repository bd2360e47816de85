// Marks ECN-capable packets by the queue that they leave behind them: always from Kmax, as DCTCP
// asks, and from Kmin with a probability that rises to Pmax, as DCQCN does.
//
// Tofino cannot multiply. So a share Pmax of the packets is held against a second threshold, drawn
// from 32 that are evenly spread between Kmin and Kmax.

#ifndef ECN_P4
#define ECN_P4

#include <random.p4>
#include "headers.p4"

const bit<2> ECN_NOT_CAPABLE = 0;
const bit<2> ECN_CONGESTED = 3;

control Ecn(inout headers_t hdr, in metadata_t meta) {
    RandomDraw() draw_chance;
    RandomDraw() draw_step;

    bit<32> headroom = 1;
    bit<16> chance_drawn = 0xFFFF;
    bit<16> step_drawn = 0;
    bit<16> chance_left = 0;
    bit<8> port_ramp = 0;

    // Tofino compares wide values only with constants, hence the subtractions.
    action mark_from(bit<32> depth) {
        headroom = depth |-| meta.queue_depth;
    }

    action mark_on_ramp(bit<32> depth, bit<16> chance, bit<8> ramp) {
        mark_from(depth);
        chance_left = chance |-| chance_drawn;
        port_ramp = ramp;
    }

    table thresholds {
        key = { meta.egress_port: exact @name("port"); }
        actions = { mark_from; mark_on_ramp; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action step_at(bit<32> depth) {
        headroom = depth |-| meta.queue_depth;
    }

    table steps {
        key = {
            port_ramp: exact @name("ramp");
            step_drawn[4:0]: exact @name("step");
        }
        actions = { step_at; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        IDLE_UNLESS(hdr.ipv4.isValid() && hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
            if (meta.queue_depth != 0) {
                draw_chance.apply(chance_drawn);
                draw_step.apply(step_drawn);
            }
            thresholds.apply();
            if (chance_left != 0) {
                steps.apply();
            }
            if (headroom == 0 && hdr.ipv4.isValid() && hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
                hdr.ipv4.ecn = ECN_CONGESTED;
            }
        }
    }
}

#endif
