// A port's days, and the steps of the rotation that calendar.p4 describes.

#ifndef SCHEDULER_ROTATION_P4
#define SCHEDULER_ROTATION_P4

#include <scheduler_arch.p4>
#include "../headers.p4"

#define QUEUE_OF(day) (calendar.first_queue | (bit<5>)((day) & calendar.ring_mask))
// A hierarchical calendar (section 4.4) has eight months of eight days, in queues 8 to 15.
#define MONTH_OF(day) day[5:3]
const day_t MONTH_DAYS = 8;
#ifdef WITH_ALL_CALENDARS
#define PACE calendar.pace
#else
#define PACE Pace.LOGICAL
#endif

// What one of the calendar's own packets does to the days.
struct turn_t {
    day_t wanted;
    bool by_controller;
    bool reopens;
    bool is_next_day;
    bool relays;
}

// Gives a port's days as they were, and moves them as the calendar's own packets say.
@noWarn("invalid-header")  // a packet that has an `op` is a command
control Days(in headers_t hdr, in port_t port, in calendar_t calendar, in Op op,
             inout days_t days, inout turn_t turn) {
    LatestDay() opened;
    LatestDay() head;

    action in_data_plane() {}

    action through_controller() {
        turn.by_controller = true;
    }

#ifdef WITH_PAUSES
    day_t head_lead = 0;

    action by_pauses() {
        turn.relays = true;
        head_lead = 1;
    }
#endif

    table reuse {
        actions = {
            in_data_plane;
            through_controller;
#ifdef WITH_PAUSES
            by_pauses;
#endif
        }
        default_action = in_data_plane;
        size = 1;
    }

    apply {
        reuse.apply();
        bool advances = false;
        if (op == Op.REOPEN || op == Op.MARKER && !turn.by_controller) {
            turn.reopens = true;
            advances = true;
        } else if (op == Op.ROTATE) {
            advances = true;
        }
        turn.wanted = hdr.command.token[15:0];
        opened.apply(port, turn.reopens, false, turn.wanted, days.opened);
#ifdef WITH_ALL_CALENDARS
        day_t ring_end = days.opened + calendar.ring_mask;
        turn.is_next_day = op == Op.DAY_TICK && calendar.pace == Pace.PHYSICAL;
        if (turn.is_next_day || op == Op.ROTATE && IS_AFTER(turn.wanted, ring_end)) {
            turn.wanted = ring_end;
            advances = true;
        }
#endif
#ifdef WITH_PAUSES
        day_t wanted_head = turn.wanted + head_lead;
        head.apply(port, advances, turn.is_next_day, wanted_head, days.head);
#else
        head.apply(port, advances, turn.is_next_day, turn.wanted, days.head);
#endif
    }
}

// Takes a rotation's next step, for one of the calendar's own packets. `days` are from before it.
@noWarn("invalid-header")
control Rotation(inout headers_t hdr, inout metadata_t meta, in calendar_t calendar, in turn_t turn,
                 in days_t days, in coarse_time_t now, in bit<32> depth, inout days_t after) {
    Dawn() dawn;

    day_t past_head;
    day_t past_opened;
    day_t drained;
    day_t behind;

    action compare() {
        past_head = turn.wanted - days.head;
        past_opened = turn.wanted - days.opened;
    }

    action find_drained() {
        drained = after.head & calendar.group_mask;
    }

    action send(in Op step, in day_t day) {
        hdr.command.op = step;
        hdr.command.token[15:0] = day;
        meta.forward = true;
    }

#ifdef WITH_ALL_CALENDARS
    day_t pause_opened = 0;
    day_t pause_head = 0;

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
#endif

    apply {
        Op op = meta.scheduling.op;
        compare();
        bool moves = op == Op.ROTATE || turn.is_next_day;
        if ((moves || turn.reopens) && IS_POSITIVE(past_head)) {
            after.head = turn.wanted;
        } else {
            after.head = days.head;
        }
#ifdef WITH_ALL_CALENDARS
        if (turn.is_next_day && IS_POSITIVE(past_head)) {
            after.head = days.head + 1;
        }
        bool reopened = turn.reopens && IS_POSITIVE(past_opened);
        if (reopened) {
            after.opened = turn.wanted;
        }
#endif
        find_drained();
        // If this is a repeat, the old queues may be at the back already, and starved.
        if (IS_POSITIVE(past_head)) {
            behind = drained - 1;
        } else {
            behind = days.head;
        }

        if (moves) {
            if (drained != days.opened && PACE != Pace.POLLED) {
                send(Op.MARKER, drained);
            }
        } else if (turn.by_controller && op == Op.MARKER && IS_POSITIVE(past_opened)) {
            meta.scheduling.orders.reports = true;
            meta.scheduling.orders.report = { hdr.command.index, turn.wanted, now };
        }
#ifdef WITH_ALL_CALENDARS
        // The ring may be empty while months are not. This finds out, and moves it on.
        if (calendar.has_months && depth != 0 && !moves && (reopened || op == Op.DAY_TICK)) {
            behind = after.opened + MONTH_DAYS;
            send(Op.ROTATE, behind);
        }
        if (!turn.by_controller) {
            meta.scheduling.orders.rotates = turn.reopens;
            meta.scheduling.orders.first_queue = QUEUE_OF(after.opened);
        }
        pause_opened = after.opened & calendar.span;
        if (calendar.pace == Pace.PHYSICAL) {
            pause_head = after.head & calendar.ring_mask;
        }
        if (calendar.pace == Pace.PHYSICAL || calendar.has_months) {
            pauses.apply();
        }
#endif
        dawn.apply(behind, meta.scheduling.booked);
    }
}

#endif
