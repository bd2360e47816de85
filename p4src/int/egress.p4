// INT in egress: the work of source, transit and sink, and the reports that need what only egress
// knows: the sink's own hop, and the bursts in any queue.

#ifndef INT_EGRESS_P4
#define INT_EGRESS_P4

#include <arch.p4>
#include <int_arch.p4>
#include "../headers.p4"
#include "change.p4"
#include "stack.p4"

const bit<8> NO_LEVEL = 0xFF;

// A queue is reported at each rise in its level, and at each fall by BURST_FALL. Level 0 is quiet,
// and a burst begins at BURST_FALL. Between the two lie depths without a level, which so neither
// begin a burst nor end one.
control BurstDetector(in metadata_t meta, in bool reportable, in bit<32> quiet_depth,
                      inout bit<1> is_news) {
    LevelTracker() tracker;

    bit<8> level = 0;
    bit<32> excess;

    action measure() {
        excess = meta.queue_depth |-| quiet_depth;
    }

    action set_level(bit<8> number) {
        level = number;
    }

    RANGES(128) table depth_levels {
        key = { meta.queue_depth[18:0]: range @name("depth"); }
        actions = { set_level; }
        const default_action = set_level(NO_LEVEL);
        size = 128;
    }

    apply {
        queue_slot_t slot;
        REPACK(slot, meta.egress_port ++ meta.queue_id);
        // Software tries ranges one by one, which most packets are so spared.
        measure();
        if (excess != 0) {
            depth_levels.apply();
        }
        if (reportable && level != NO_LEVEL) {
            tracker.apply(slot, level, is_news);
        }
    }
}

control IntEgress(inout headers_t hdr, inout metadata_t meta) {
    IntSource() source;
    IntTransit() transit;
    IntRemove() remove;
    BurstDetector() bursts;
    PeriodClock() clock;
    ChangeDetector() changes;
    Crc32OfFive() signature_crc;

    bool enabled;
    bit<32> node_id = 0;
    bit<16> max_length = 0;
    coarse_time_t period_mask = 0;
    bit<16> level = 0;
    bit<16> room;
    bit<32> quiet_depth = 0;

    action off() {
        enabled = false;
    }

    action on(bit<32> node, bit<16> mtu, coarse_time_t mask, bit<32> quiet) {
        quiet_depth = quiet;
        enabled = true;
        node_id = node;
        max_length = mtu;
        period_mask = mask;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action measure_room() {
        room = max_length |-| hdr.ipv4.total_length;
    }

    action set_level(bit<16> number) {
        level = number;
    }

    table latency_levels {
        key = { meta.int_note.latency: lpm @name("latency"); }
        actions = { set_level; NoAction; }
        const default_action = NoAction;
        size = 64;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled && hdr.ipv4.isValid()) {
            meta.int_note.latency = FABRIC_CLOCK[31:0] - meta.int_note.arrival[31:0];
            REPACK(meta.int_note.queue, 3w0 ++ meta.queue_id ++ 5w0 ++ meta.queue_depth[18:0]);
            meta.int_note.egress_port = (bit<16>)meta.egress_port;
            coarse_time_t period;
            clock.apply(meta.clock, period_mask, period);
            measure_room();
            latency_levels.apply();

            bit<1> queue_news = 0;
            bursts.apply(meta, hdr.ipv4.isValid(), quiet_depth, queue_news);

            recall_t hop = FAMILIAR;
            if (meta.int_note.role == IntRole.SINK) {
                changes.apply(
                    hdr.ipv4, meta.ports, level, meta.int_note.egress_port, period, hop);
                if (hdr.int_md.isValid()) {
                    remove.apply(hdr);
                }
            } else {
                if (meta.int_note.role == IntRole.SOURCE) {
                    source.apply(hdr, room);
                }
                if (hdr.int_md.isValid()) {
                    // The sink cannot hash a stack that it does not parse.
                    bit<32> signature;
                    signature_crc.apply(
                        hdr.int_md.signature ++ level, node_id, (bit<32>)meta.egress_port, 0, 0,
                        signature);
                    if (hdr.int_md.domain == INT_DOMAIN) {
                        hdr.int_md.signature = signature[15:0];
                    }
                    transit.apply(hdr, meta, node_id, room);
                }
            }

            // A path's report lacks the last hop, which so always follows it.
            if (IS_NEWS(hop) || meta.int_note.report == Report.PATH) {
                if (queue_news == 1) {
                    meta.int_note.report = Report.HOP_AND_QUEUE;
                } else {
                    meta.int_note.report = Report.HOP;
                }
            } else if (queue_news == 1) {
                meta.int_note.report = Report.QUEUE;
            }
        }
    }
}

#endif
