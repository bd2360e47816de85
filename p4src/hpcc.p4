// HPCC's per-hop stamp (Li et al., SIGCOMM 2019). The newest stamp comes first, so that no switch
// parses those before it.

#ifndef HPCC_P4
#define HPCC_P4

#include <arch.p4>
#include "headers.p4"

const bit<4> HPCC_MAX_HOPS = 15;
const bit<16> HPCC_ONE_HOP = 1 << 12;
const bit<16> HPCC_STAMP_BYTES = 8;
const bit<16> ETHERNET_BYTES = 14;
const bit<16> LOSS_TAG_BYTES = 8;

control Hpcc(inout headers_t hdr, in metadata_t meta) {
    Accumulator() tx_bytes;

    bool enabled;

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

    action stamp(bit<16> switch_id, bit<4> speed) {
        hdr.hpcc.hops_and_path = hdr.hpcc.hops_and_path ^ switch_id;
        hdr.hpcc_stamp.setValid();
        hdr.hpcc_stamp.speed = speed;
        hdr.ipv4.total_length = hdr.ipv4.total_length + HPCC_STAMP_BYTES;
        hdr.udp.length = hdr.udp.length + HPCC_STAMP_BYTES;
    }

    table ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { stamp; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        mode.apply();
        if (enabled) {
            if (hdr.hpcc.isValid() && hdr.hpcc.hops_and_path[15:12] != HPCC_MAX_HOPS) {
                ports.apply();
            }

            // The shell's length is from before this switch added or removed headers.
            bit<16> frame_bytes = meta.frame_bytes;
            if (hdr.loss_tag.isValid()) {
                frame_bytes = hdr.ipv4.total_length + (ETHERNET_BYTES + LOSS_TAG_BYTES);
            } else if (hdr.ipv4.isValid()) {
                frame_bytes = hdr.ipv4.total_length + ETHERNET_BYTES;
            }
            bit<32> sent;
            tx_bytes.apply((slot_t)meta.egress_port, frame_bytes, sent);

            if (hdr.hpcc_stamp.isValid()) {
                hdr.hpcc.hops_and_path = hdr.hpcc.hops_and_path + HPCC_ONE_HOP;
                REPACK(hdr.hpcc_stamp.timestamp, meta.clock[23:0]);
                REPACK(hdr.hpcc_stamp.tx_bytes, sent[26:7]);
                hdr.hpcc_stamp.queue = meta.queue_depth[15:0];
                if (meta.queue_depth[31:16] != 0) {
                    hdr.hpcc_stamp.queue = 0xFFFF;
                }
            }
        }
    }
}

#endif
