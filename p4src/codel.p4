// CoDel (RFC 8289). Once a queue has stayed above its target for an interval, a packet is dropped
// or marked, and the next ones follow ever sooner, until the queue is back at the target.
//
// The RFC finds each wait from the count so far, a loop that a pipeline cannot close. But the count
// that is due follows from the time above the target, so a table gives it. A queue's delay is taken
// from its depth, and each spell above the target counts from 0.

#ifndef CODEL_P4
#define CODEL_P4

#include "ecn.p4"
#include "headers.p4"
#include "lib/curve.p4"
#include "lib/queue_meter.p4"

control Codel(inout headers_t hdr, in metadata_t meta, out bool sheds) {
    TimeAbove(512) standing;
    Curve(1024) schedule;
    CatchUp(512) signals;
    DropCounter(1) shed;

    bool enabled;
    bool may_mark = false;
    bit<32> target_depth = 0xFFFFFFFF;
    coarse_time_t now = 0;

    action off() {
        enabled = false;
    }

    action on(bit<1> marks) {
        enabled = true;
        may_mark = (bool)marks;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action aim_at(bit<32> depth) {
        target_depth = depth;
    }

    table targets {
        key = { meta.egress_port: exact @name("port"); }
        actions = { aim_at; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        sheds = false;
        mode.apply();
        if (enabled && IS_IN_DATA_QUEUE(hdr)) {
            cell_index_t port = (cell_index_t)meta.egress_port;
            REPACK(now, COARSE(meta.clock));
            targets.apply();
            coarse_time_t elapsed;
            standing.apply(port, meta.queue_depth, target_depth, now, elapsed);
            bit<32> due;
            schedule.apply(elapsed, due);
            bool is_due;
            signals.apply(port, due, is_due);
            if (is_due) {
                if (may_mark && hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
                    hdr.ipv4.ecn = ECN_CONGESTED;
                } else {
                    sheds = true;
                    shed.apply(0);
                }
            }
        }
    }
}

#endif
