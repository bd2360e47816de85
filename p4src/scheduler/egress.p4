// The scheduler in egress: it starts rotations, and takes a packet's wait off its slack.

#ifndef SCHEDULER_EGRESS_P4
#define SCHEDULER_EGRESS_P4

#include <scheduler_arch.p4>
#include "calendar.p4"

// Comes before Departure, to which the ring is one queue. What `goes_round` skips Departure.
control SchedulerExit(inout headers_t hdr, inout metadata_t meta, out bool goes_round,
                      out bool watches_days) {
#ifdef WITH_ALL_CALENDARS
    RingDepth() ring_depth;
    Scale() scale_wait;
#endif

    bool enabled = false;
    bool sees_depths = false;
    bit<5> ring = 0;
    bit<32> wait_factor = 0;

    action off() {}

    action on(bit<5> first_queue, bit<1> depths, bit<1> logical, bit<32> ns_per_tick) {
        enabled = true;
        ring = first_queue;
        sees_depths = (bool)depths;
        watches_days = (bool)logical;
        wait_factor = ns_per_tick;
    }

    action name_day() {
        hdr.command.index[8:0] = meta.booking.port;
        hdr.command.token[15:0] = meta.booking.day;
    }

    table exit_mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        goes_round = false;
        watches_days = false;
        exit_mode.apply();
        IDLE_UNLESS(enabled) {
            if (meta.booking.is_rotate) {
                hdr.ethernet.ether_type = ETHERTYPE_COMMAND;
                hdr.command = { Op.ROTATE, Target.NONE, 0, 0, 0 };
                name_day();
                goes_round = true;
            } else if (meta.booking.deferred || meta.scheduling.is_own && hdr.command.isValid()) {
                goes_round = true;
            } else if (meta.booking.in_ring) {
                meta.queue_id = ring;
#ifdef WITH_ALL_CALENDARS
                if (sees_depths) {
                    ring_depth.apply(meta.egress_port, ring, meta.queue_depth);
                }
                if (hdr.ethernet.dst[47:32] == HINT_SLACK_NS) {
                    bit<32> waited_ns;
                    scale_wait.apply(
                        (bit<48>)(meta.clock[31:0] - meta.booking.arrival), wait_factor, waited_ns);
                    hdr.ethernet.dst[31:0] = hdr.ethernet.dst[31:0] |-| waited_ns;
                }
#endif
            }
        }
    }
}

// The first step of a rotation. A packet of a later day shows that the earlier ones are empty.
control RotationStart(inout metadata_t meta) {
    DayChange() served;

    apply {
        served.apply(meta.egress_port, meta.booking.day, meta.booking.is_rotate);
        if (meta.booking.nudges) {
            meta.booking.is_rotate = true;
        }
    }
}

#endif
