// Rotation by pauses alone, which is all that Tofino 2's data plane can do to its queues.
//
// Only the queue of the opened day runs, and the head is the day after it. A marker waits behind
// that day's packets. When it has come round, the next day opens, and it waits behind that one's.
// A tick starts it, and replaces it if it is lost; one that brings no news ends.

#ifndef SCHEDULER_RELAY_P4
#define SCHEDULER_RELAY_P4

#include "rotation.p4"

// `days` are from before this packet. While nothing waits, the marker rests until the next tick.
@noWarn("invalid-header")  // a packet that has an `op` is a command
control Relay(inout headers_t hdr, inout metadata_t meta, in calendar_t calendar, in turn_t turn,
              in days_t days, in bit<32> depth) {
    Dawn() dawn;

    day_t past_opened;
    day_t day = 0;

    action compare() {
        past_opened = turn.wanted - days.opened;
    }

    action send_marker() {
        hdr.command.op = Op.MARKER;
        hdr.command.token[15:0] = day + 1;
        meta.forward = true;
    }

    apply {
        compare();
        if (turn.reopens && IS_POSITIVE(past_opened)) {
            day = turn.wanted;
            meta.scheduling.orders.relay = RelayStep.OPEN;
        } else if (meta.scheduling.op == Op.DAY_TICK) {
            day = days.opened;
            meta.scheduling.orders.relay = RelayStep.KEEP;
        }
        dawn.apply(day, meta.scheduling.booked);
        if (meta.scheduling.orders.relay != RelayStep.NONE) {
            // At first the head is the opened day, and must leave it before packets come.
            if (depth != 0 || days.head == days.opened) {
                send_marker();
            }
#ifdef WITH_ALL_CALENDARS
            bit<32> ring = (bit<32>)((64w2 << (bit<8>)calendar.ring_mask) - 1);
            meta.scheduling.orders.pauses = true;
            meta.scheduling.orders.paused = (ring << calendar.first_queue) ^ (32w1 << QUEUE_OF(day));
#endif
        }
    }
}

#endif
