// Calendar queues (Sharma, 2019, chapter 4): a ring of FIFO queues in strict priority, one a day.
//
// A rotation has three steps. Egress is given a packet of a later day, and sends ingress a ROTATE.
// Ingress moves the head, and puts a MARKER behind the old days' last packets. When that has come
// round, their queues go to the back of the ring and are opened for new days: at once, or by the
// controller, which then sends a REOPEN.
//
// Messages name their day, so any makes up for those lost before it. Should none come, a packet
// that nudges egress is let through now and then. A ring that is not reopened ends as one FIFO.

#ifndef SCHEDULER_CALENDAR_P4
#define SCHEDULER_CALENDAR_P4

#include <scheduler_arch.p4>
#include "../headers.p4"
#include "ranks.p4"

#define IS_CALENDAR_OP(op) ((bit<8>)op & 0xFC == (bit<8>)Op.ROTATE)
#define QUEUE_OF(day) (calendar.first_queue | (bit<5>)((day) & calendar.ring_mask))
// A hierarchical calendar (section 4.4) has eight months of eight days, in queues 8 to 15.
#define MONTH_OF(day) day[5:3]
const day_t MONTH_DAYS = 8;

// Comes before Forwarding, which may write over the hint.
control SchedulerEntry(in headers_t hdr, inout metadata_t meta, out bool enabled,
                       inout calendar_t calendar) {
    action off() {
        enabled = false;
    }

    action on(bit<5> first_queue, day_t ring_mask, day_t group_mask, day_t span, bit<1> depths) {
        enabled = true;
        calendar.first_queue = first_queue;
        calendar.ring_mask = ring_mask;
        calendar.group_mask = group_mask;
        calendar.span = span;
        calendar.sees_depths = depths == 1;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        if (enabled) {
            meta.scheduling.hint_kind = hdr.ethernet.dst[47:32];
            meta.scheduling.hint = hdr.ethernet.dst[31:0];
            if (meta.booking.deferred || hdr.command.isValid() && IS_CALENDAR_OP(hdr.command.op)
                    && (meta.recirculated || meta.ingress_port == CPU_PORT)) {
                meta.scheduling.is_own = true;
            }
        }
    }
}

// Reads a port's days, and moves them as the calendar's own packets say.
@noWarn("invalid-header")  // a packet that has an `op` is a command
control Rotation(inout headers_t hdr, inout metadata_t meta, in calendar_t calendar, in Op op,
                 in bit<32> depth, out days_t days, out bool reopened) {
    LatestDay() opened;
    LatestDay() head;

    bool by_controller = false;
    day_t pause_opened = 0;
    day_t pause_head = 0;

    action in_data_plane() {}

    action through_controller() {
        by_controller = true;
    }

    table reuse {
        actions = { in_data_plane; through_controller; }
        default_action = in_data_plane;
        size = 1;
    }

    action pause(bit<32> queues) {
        meta.scheduling.orders.pauses = true;
        meta.scheduling.orders.paused = queues;
    }

    // The days still to come of a physical calendar, or the months that the ring cannot yet take.
    table pauses {
        key = {
            pause_opened[5:0]: exact @name("opened");
            pause_head[4:0]: exact @name("head");
        }
        actions = { pause; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    action send(Op kind, day_t day, day_t behind) {
        hdr.command.op = kind;
        hdr.command.token = (bit<32>)day;
        meta.forward = true;
        meta.egress_port = meta.booking.port;
        meta.booking.queue = QUEUE_OF(behind);
    }

    apply {
        reuse.apply();
        day_t named = hdr.command.token[15:0];
        bool reopens = op == Op.REOPEN || op == Op.MARKER && !by_controller;
        opened.apply(meta.booking.port, reopens, false, named, days.opened, reopened);
        days.last = days.opened + calendar.span;

        day_t ring_end = days.opened + calendar.ring_mask;
        bool is_next_day = op == Op.DAY_TICK && calendar.pace == Pace.PHYSICAL;
        day_t wanted = days.opened;
        if (is_next_day || op == Op.ROTATE && IS_AFTER(named, ring_end)) {
            wanted = ring_end;
        } else if (op == Op.ROTATE && IS_AFTER(named, days.opened)) {
            wanted = named;
        }
        bool moved;
        head.apply(meta.booking.port, true, is_next_day, wanted, days.head, moved);

        if (op != Op.NONE) {
            day_t drained = days.head & calendar.group_mask;
            if (op == Op.ROTATE || is_next_day) {
                if (drained != days.opened && calendar.pace != Pace.POLLED) {
                    // If this is a repeat, the old queues may be at the back already, and starved.
                    send(Op.MARKER, drained, moved ? drained - 1 : days.head);
                }
            } else if (calendar.has_months) {
                // The ring may be empty while months are not. This finds out, and moves it on.
                if (depth != 0 && (reopened || op == Op.DAY_TICK)) {
                    send(Op.ROTATE, days.opened + MONTH_DAYS, days.opened + MONTH_DAYS);
                }
            }
            if (!by_controller) {
                meta.scheduling.orders.rotates = reopens;
                meta.scheduling.orders.first_queue = QUEUE_OF(days.opened);
            } else if (op == Op.MARKER && IS_AFTER(named, days.opened)) {
                meta.scheduling.orders.reports = true;
                meta.scheduling.orders.report = {
                    (bit<16>)meta.booking.port, named, COARSE(meta.clock)
                };
            }
            pause_opened = days.opened & calendar.span;
            if (calendar.pace == Pace.PHYSICAL) {
                pause_head = days.head & calendar.ring_mask;
            }
            if (calendar.pace == Pace.PHYSICAL || calendar.has_months) {
                pauses.apply();
            }
        }
    }
}

// Comes after Telemetry, so that to LossRadar a packet refused here was lost in the queue.
@noWarn("invalid-header")  // one of its own that is not deferred is a command
control Scheduler(inout headers_t hdr, inout metadata_t meta, inout calendar_t calendar) {
    RingDepth() ring_depth;
    Rotation() rotation;
    Ranks() ranks;
    Timer(true) watchdog;
    Timer(false) lease;
    AnyAway() any_away;
    AwayCount() away;
    DropCounter(1) refusals;

    coarse_time_t period = 0;

    action logical(coarse_time_t patience) {
        calendar.pace = Pace.LOGICAL;
        period = patience;
    }

    action hierarchical(coarse_time_t patience) {
        logical(patience);
        calendar.has_months = true;
    }

    action physical() {
        calendar.pace = Pace.PHYSICAL;
    }

    // Nothing is refused once the controller has been silent for this long.
    action polled(coarse_time_t silence) {
        calendar.pace = Pace.POLLED;
        period = silence;
    }

    action still() {
        calendar.pace = Pace.STILL;
    }

    table pace {
        actions = { logical; hierarchical; physical; polled; still; }
        default_action = still;
        size = 1;
    }

    apply {
        pace.apply();
        Op op = Op.NONE;
        bool is_asked = false;
        bool returns = meta.booking.deferred;
        if (returns) {
            meta.forward = true;
            meta.egress_port = meta.booking.port;
        } else if (meta.scheduling.is_own) {
            op = hdr.command.op;
            meta.booking.port = hdr.command.index[8:0];
        } else if (hdr.command.isValid() && hdr.command.target == Target.CALENDAR
                   && meta.ingress_port == CPU_PORT) {
            is_asked = true;
            meta.booking.port = hdr.command.index[8:0];
        } else {
            meta.booking.port = meta.egress_port;
            meta.booking.arrival = meta.clock[31:0];
        }

        bit<32> depth = 1;
        if (calendar.sees_depths) {
            ring_depth.apply(meta.booking.port, calendar.first_queue, depth);
        }
        days_t days;
        bool reopened;
        rotation.apply(hdr, meta, calendar, op, depth, days, reopened);
        // While packets are on their way from a month to the ring, others go the same way behind them.
        bool must_follow = false;
        if (calendar.has_months) {
            any_away.apply(meta.booking.port, MONTH_OF(days.opened), must_follow);
        }
        bool is_abandoned = false;
        if (calendar.pace == Pace.POLLED) {
            lease.apply(meta.booking.port, COARSE(meta.clock), period, op != Op.NONE, is_abandoned);
        }

        if (is_asked) {
            hdr.command.time = days.head ++ days.opened;
        } else if (!meta.scheduling.is_own && meta.forward && meta.egress_port != CPU_PORT) {
            if (meta.urgent || !hdr.ipv4.isValid()) {
                // A ring of all the queues leaves none for these, so they go with today's.
                meta.urgent = calendar.first_queue != 0;
                if (!meta.urgent) {
                    meta.booking.queue = QUEUE_OF(days.head);
                }
            } else {
                bool is_fifo = days.head == days.last && calendar.pace != Pace.PHYSICAL;
                bool is_idle = is_fifo || depth == 0 && calendar.pace == Pace.LOGICAL && !must_follow;
                bool too_far;
                meta.scheduling.now = DAWN_OF(days.head);
                ranks.apply(hdr, meta, calendar.pace, is_idle, too_far);
                meta.booking.day = DAY_OF(meta.scheduling.bid);
                if (IS_AFTER(meta.booking.day, days.last)) {
                    meta.booking.day = days.last;
                }
                if (calendar.pace == Pace.LOGICAL && meta.booking.in_ring && (too_far || is_fifo)) {
                    watchdog.apply(
                        meta.booking.port, COARSE(meta.clock), period, false, meta.booking.nudges);
                }
                if (too_far && !meta.booking.nudges && !is_abandoned) {
                    refusals.apply(0);
                    meta.scheduling.orders.refuses = true;
                    meta.forward = false;
                    meta.booking.in_ring = false;
                }
            }
        }

        day_t day = meta.booking.day;
        day_t next_month = days.opened + MONTH_DAYS;
        bool is_far = IS_AFTER(day, (days.opened + calendar.ring_mask));
        if (calendar.has_months) {
            meta.booking.deferred = meta.booking.in_ring && !returns && (is_far || must_follow);
            if (reopened || returns || meta.booking.deferred) {
                day_t counted = reopened ? days.opened - MONTH_DAYS : day;
                away.apply(meta.booking.port, MONTH_OF(counted),
                           reopened ? Op.CLEAR : (returns ? Op.READ : Op.ADD));
            }
        }
        if (meta.booking.deferred) {
            meta.booking.queue = 2w1 ++ (is_far ? MONTH_OF(day) : MONTH_OF(next_month));
        } else if (meta.booking.in_ring) {
            if (returns && IS_AFTER(days.head, meta.booking.day)) {
                meta.booking.day = days.head;
            }
            meta.booking.queue = QUEUE_OF(meta.booking.day);
        }
    }
}

#endif
