// Marks ECN-capable packets that leave a long queue behind them, as DCTCP asks.

#ifndef ECN_P4
#define ECN_P4

#include "headers.p4"

const bit<2> ECN_NOT_CAPABLE = 0;
const bit<2> ECN_CONGESTED = 3;

control Ecn(inout headers_t hdr, in metadata_t meta) {
    bit<32> headroom = 1;

    // Tofino compares wide values only with constants, hence the subtraction.
    action mark_from(bit<32> depth) {
        headroom = depth |-| meta.queue_depth;
    }

    table thresholds {
        key = { meta.egress_port: exact @name("port"); }
        actions = { mark_from; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        if (hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
            thresholds.apply();
            if (headroom == 0) {
                hdr.ipv4.ecn = ECN_CONGESTED;
            }
        }
    }
}

#endif
