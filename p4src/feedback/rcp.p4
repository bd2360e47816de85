// RCP (Dukkipati and McKeown, 2006) as Sharma et al. approximate it (NSDI 2017). A port offers every
// flow one rate. After each interval, the change that its traffic should make is divided among the
// flows that the cardinality estimator saw.

#ifndef FEEDBACK_RCP_P4
#define FEEDBACK_RCP_P4

#include "../lib/arithmetic.p4"
#include "../lib/cardinality.p4"
#include "../lib/sketch.p4"
#include "port_load.p4"

control Rcp(inout headers_t hdr, in metadata_t meta) {
    PortLoad() port_load;
    SketchPlace() flow_hash;
    Cardinality(512, 512 * 64) flows;
    LogArithmetic(2048) per_flow;
    BoundedLevel(512) cuts;  // below the port's rate, so that a new switch offers all of it
    Allow() allow;

    bool enabled;
    bit<32> interval = 0;
    port_load_t load;
    sketch_place_t place = { 0, 0, 0, 0, 0 };
    cell_index_t bucket = 0;
    bit<32> flow_count = 0;
    bit<32> change_bytes = 0;
    bit<32> least_kbps = 0;
    bit<32> most_cut_kbps = 0;
    bit<32> cut_kbps = 0;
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

    action find_least() {
        least_kbps = load.rate_kbps >> 10;
    }

    action prepare() {
        change_bytes = load.spare_bytes | load.excess_bytes;
        most_cut_kbps = load.rate_kbps - least_kbps;
    }

    action offer() {
        offer_kbps = load.rate_kbps - cut_kbps;
    }

    apply {
        mode.apply();
        if (enabled && IS_IN_DATA_QUEUE(hdr)) {
            flow_hash.apply(hdr.ipv4.src, hdr.ipv4.dst, meta.ports, 0, 0, 0xFFFF, place);
            port_load.apply(hdr, meta, load);
            find_least();
            prepare();
            REPACK(bucket, 1w0 ++ meta.egress_port ++ place.row0[5:0]);
            flows.apply(load.port, bucket, place.row1, hdr.feedback.isValid(), load.window,
                        load.restarts, flow_count);
            bit<32> change_kbps = 0;
            if (load.was_idle && load.excess_bytes == 0) {
                change_kbps = 0xFFFFFFFF;
            } else if (load.restarts) {
                per_flow.apply(change_bytes, flow_count, change_kbps);
            }
            cuts.apply(load.port, load.excess_bytes != 0, change_kbps, most_cut_kbps, cut_kbps);
            if (hdr.feedback.isValid()) {
                offer();
                allow.apply(hdr.feedback, offer_kbps, interval);
            }
        }
    }
}

#endif
