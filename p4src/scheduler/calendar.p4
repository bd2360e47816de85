// Calendar queues (Sharma, 2019, chapter 4): a ring of FIFO queues in strict priority, one a day.
//
// A rotation has three steps. Egress is given a packet of a later day, and sends ingress a ROTATE.
// Ingress moves the head, and puts a MARKER behind the old days' last packets. When that has come
// round, their queues go to the back of the ring and are opened for new days: at once, or by the
// controller, which then sends a REOPEN.
//
// Messages name their day, so any makes up for those lost before it. Should none come, a packet
// that nudges egress is let through now and then. A ring that is not reopened ends as one FIFO.
//
// Tofino has seven stages left after routing, and each action here is one. They suffice for fair
// queueing on a logical calendar. The other paces and policies are WITH_ALL_CALENDARS.

#ifndef SCHEDULER_CALENDAR_P4
#define SCHEDULER_CALENDAR_P4

#include <scheduler_arch.p4>
#include "../headers.p4"
#include "ranks.p4"
#include "rotation.p4"
#ifdef WITH_PAUSES
#include "relay.p4"
#endif

// Comes before Forwarding, which may write over the hint.
control SchedulerEntry(in headers_t hdr, inout metadata_t meta, out bool enabled,
                       inout calendar_t calendar) {
    action off() {
        enabled = false;
    }

    action on(bit<5> first_queue, day_t ring_mask, day_t group_mask, day_t span, bit<1> depths,
              cell_index_t cell_mask) {
        enabled = true;
        calendar.first_queue = first_queue;
        calendar.ring_mask = ring_mask;
        calendar.group_mask = group_mask;
        calendar.span = span;
        calendar.cell_mask = cell_mask;
        calendar.sees_depths = (bool)depths;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled) {
#ifdef WITH_ALL_CALENDARS
            meta.scheduling.hint_kind = hdr.ethernet.dst[47:32];
            meta.scheduling.hint = hdr.ethernet.dst[31:0];
            if (meta.booking.deferred) {
                meta.scheduling.is_own = true;
                meta.egress_port = meta.booking.port;
            } else
#endif
            if (hdr.command.isValid() && IS_CALENDAR_OP(hdr.command.op)
                    && (meta.recirculated || meta.ingress_port == CPU_PORT)) {
                meta.scheduling.is_own = true;
                meta.scheduling.op = hdr.command.op;
                meta.egress_port = hdr.command.index[8:0];
            }
        }
    }
}

// Finds a packet's day, or refuses it.
control Booking(inout headers_t hdr, inout metadata_t meta, in calendar_t calendar, in days_t days,
                in class_t kind, in coarse_time_t now, in coarse_time_t later, in bool is_empty,
                in bool is_abandoned) {
    Dawn() today;
    Dawn() last_day;
    Ranks() ranks;
    Timer(true) watchdog;
    DropCounter(1) refusals;

    day_t closed;
    day_t open_days;
    bid_t room;
    rank_t rank = { 0, 1, 1 };

    action count_closed() {
        closed = days.head - days.opened;
    }

    action count_open() {
        open_days = calendar.span - closed;
    }

    action confine() {
        rank.ahead = LESSER(rank.ahead, room);
    }

    action book() {
        meta.scheduling.booked = meta.scheduling.now + rank.ahead;
    }

    apply {
        today.apply(days.head, meta.scheduling.now);
        count_closed();
        count_open();
        last_day.apply(open_days, room);
        bool is_fifo = closed == calendar.span && PACE != Pace.PHYSICAL;
        bool is_idle = is_fifo || is_empty && PACE == Pace.LOGICAL;
        meta.booking.in_ring = true;
        ranks.apply(hdr, meta, PACE, kind, days.head, is_idle, rank);
        confine();
        if (PACE == Pace.LOGICAL) {
            if (is_fifo) {
                watchdog.apply(meta.egress_port, now, later, false, meta.booking.nudges);
            } else IF_TOO_FAR(rank) {
                watchdog.apply(meta.egress_port, now, later, false, meta.booking.nudges);
            }
        }
        book();
        if (!meta.booking.nudges && !is_abandoned) IF_TOO_FAR(rank) {
            refusals.apply(0);
            meta.scheduling.orders.refuses = true;
            meta.forward = false;
            meta.booking.in_ring = false;
        }
    }
}

// Comes after Telemetry, so that to LossRadar a packet refused here was lost in the queue.
@noWarn("invalid-header")  // one of its own that is not deferred is a command
control Scheduler(inout headers_t hdr, inout metadata_t meta, inout calendar_t calendar) {
    @name("ranks") Classify() classify;
    @name("rotation") Days() read_days;
    Rotation() rotation;
#ifdef WITH_PAUSES
    Relay() relay;
#endif
    Booking() booking;

    coarse_time_t period = 0;
    coarse_time_t now;
    coarse_time_t later;

    action read_clock() {
        REPACK(now, COARSE(meta.clock));
    }

    action look_ahead() {
        later = now + period;
    }

    action logical(coarse_time_t patience) {
        calendar.pace = Pace.LOGICAL;
        period = patience;
    }

#ifdef WITH_ALL_CALENDARS
    RingDepth() ring_depth;
    Timer(false) lease;
    AnyAway() any_away;
    AwayCount() away;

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
#else
    table pace {
        actions = { logical; }
        default_action = logical(0);
        size = 1;
    }
#endif

    apply {
        pace.apply();
        read_clock();
        look_ahead();
        class_t kind = { Policy.BACKGROUND, 0, 0, 0, 0, 0, 0, 0, 0 };
        IDLE_UNLESS(meta.forward && !meta.urgent && hdr.ipv4.isValid()) {
            classify.apply(hdr, meta, calendar.cell_mask, kind);
        }
        bit<32> depth = 1;
        bool is_empty = false;
        bool is_abandoned = false;
        days_t days = { 0, 0 };
        days_t after;
        turn_t turn = { 0, false, false, false, false };
#ifdef WITH_ALL_CALENDARS
        port_t port = meta.egress_port;
        bool returns = meta.booking.deferred;
        bool is_asked = !meta.scheduling.is_own && hdr.command.isValid()
            && hdr.command.target == Target.CALENDAR && meta.ingress_port == CPU_PORT;
        if (is_asked) {
            port = hdr.command.index[8:0];
        } else if (returns) {
            meta.forward = true;
        } else {
            meta.booking.arrival = meta.clock[31:0];
        }
        meta.booking.port = port;
        if (calendar.sees_depths) {
            ring_depth.apply(port, calendar.first_queue, depth);
        }
        if (calendar.pace == Pace.POLLED) {
            lease.apply(port, now, later, meta.scheduling.op != Op.NONE, is_abandoned);
        }
        read_days.apply(hdr, port, calendar, meta.scheduling.op, days, turn);
        after = days;
        // While packets are on their way from a month to the ring, others go that way behind them.
        bool must_follow = false;
        if (calendar.has_months) {
            any_away.apply(port, MONTH_OF(days.opened), must_follow);
        }
        is_empty = depth == 0 && !must_follow;
#else
        read_days.apply(hdr, meta.egress_port, calendar, meta.scheduling.op, days, turn);
#endif

        if (!meta.scheduling.is_own && meta.forward && meta.egress_port != CPU_PORT) {
            if (meta.urgent || !hdr.ipv4.isValid()) {
                meta.urgent = true;
#ifdef WITH_ALL_CALENDARS
                // A ring of all the queues leaves none for these, so they go with today's.
                if (calendar.first_queue == 0) {
                    meta.urgent = false;
                    meta.booking.queue = QUEUE_OF(days.head);
                }
#endif
            } else if (kind.policy != Policy.BACKGROUND) {
                booking.apply(hdr, meta, calendar, days, kind, now, later, is_empty, is_abandoned);
            }
#ifdef WITH_PAUSES
        } else if (meta.scheduling.op != Op.NONE && turn.relays) {
            relay.apply(hdr, meta, calendar, turn, days, depth);
#endif
        } else if (meta.scheduling.op != Op.NONE) {
            rotation.apply(hdr, meta, calendar, turn, days, now, depth, after);
        }

        // Without months, a queue follows from `booked`, and Tofino's shell picks it.
#ifdef WITH_ALL_CALENDARS
        if (is_asked) {
            hdr.command.time = days.head ++ days.opened;
        } else if (!returns) {
            meta.booking.day = DAY_OF(meta.scheduling.booked);
        }
        day_t day = meta.booking.day;
        day_t next_month = after.opened + MONTH_DAYS;
        bool is_far = IS_AFTER(day, (after.opened + calendar.ring_mask));
        if (calendar.has_months) {
            bool reopened = after.opened != days.opened;
            meta.booking.deferred = meta.booking.in_ring && !returns && (is_far || must_follow);
            if (reopened || returns || meta.booking.deferred) {
                day_t counted = reopened ? after.opened - MONTH_DAYS : day;
                away.apply(port, MONTH_OF(counted),
                           reopened ? Op.CLEAR : (returns ? Op.READ : Op.ADD));
            }
        }
        if (meta.booking.deferred) {
            meta.booking.queue = 2w1 ++ (is_far ? MONTH_OF(day) : MONTH_OF(next_month));
        } else if (meta.booking.in_ring || meta.scheduling.op != Op.NONE) {
            if (returns && IS_AFTER(days.head, meta.booking.day)) {
                meta.booking.day = days.head;
            }
            meta.booking.queue = QUEUE_OF(meta.booking.day);
        }
#endif
    }
}

#endif
