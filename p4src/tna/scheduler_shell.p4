// How the scheduler's wishes reach Tofino's traffic manager. Egress cannot recirculate, so it
// mirrors what must go round to the port that does.

#ifndef SCHEDULER_SHELL_P4
#define SCHEDULER_SHELL_P4

#include "../scheduler/egress.p4"
#include "origins.p4"

const bit<3> DRAINED_REPORT = 2;

header round_h {
    bit<8> origin;
    bit<16> port;
    day_t day;
}

// A slow port has only eight queues, so the ring's are 1 to 4. p4fabric/tofino/queues.py agrees.
control RingQueue(in metadata_t meta, inout QueueId_t queue) {
    action enter(QueueId_t number) {
        queue = number;
    }

    table ring {
        key = { meta.scheduling.booked[17:16]: ternary; }
        actions = { enter; }
        const entries = { 0: enter(1); 1: enter(2); 2: enter(3); 3: enter(4); }
        size = 4;
    }

    apply {
        if (meta.booking.in_ring || meta.scheduling.is_own) {
            ring.apply();
        }
    }
}

#ifdef WITH_PAUSES
// A packet can pause or resume one queue in each gress. The next day's is resumed as the marker
// leaves, so that the link does not wait for it to come round. Then the last day's is paused.
#define ORDER(day, pause) order(1 << 31 | ((day) % 4 + 1) << 15 | pause)
#define ORDERS(day)                                                                            \
    (RelayStep.OVER, day): ORDER(day + 1, 0);                                                  \
    (RelayStep.OPEN, day): ORDER(day + 3, 1);                                                  \
    (RelayStep.KEEP, day): ORDER(day, 0);

control QueueSwitch(in RelayStep step, in port_t port, in bit<2> day, inout bit<32> flow_control) {
    Hash<bit<32>>(HashAlgorithm_t.IDENTITY) identity;

    bit<32> first_queue;

    // The pipe, the group of eight ports, and the port's 16 queues within that group.
    action locate() {
        first_queue = identity.get({ 1w0, port[8:3], 3w0, port[2:0], 19w0 });
    }

    action order(bit<32> word) {
        flow_control = first_queue | word;
    }

    table orders {
        key = {
            step: ternary;
            day: ternary;
        }
        actions = { order; }
        const entries = { ORDERS(0) ORDERS(1) ORDERS(2) ORDERS(3) }
        size = 12;
    }

    apply {
        locate();
        orders.apply();
    }
}
#endif

// Field by field, as Tofino 2's compiler fails on a write to padding.
control FillBooking(inout booking_h booking, in metadata_t meta) {
    apply {
        booking.setValid();
        booking.origin = ORIGINAL;
        booking.is_own = meta.scheduling.is_own;
        booking.in_ring = meta.booking.in_ring;
        booking.nudges = meta.booking.nudges;
        booking.bid = meta.scheduling.booked;
    }
}

parser ParseBooking(packet_in packet, inout metadata_t meta) {
    state start {
        booking_h booking;
        packet.extract(booking);
        meta.scheduling.is_own = booking.is_own;
        meta.booking.in_ring = booking.in_ring;
        meta.booking.marks_itself = booking.in_ring;
        meta.booking.nudges = booking.nudges;
        meta.booking.day = DAY_OF(booking.bid);
        transition accept;
    }
}

parser ParseRound(packet_in packet, inout metadata_t meta) {
    state start {
        round_h round;
        packet.extract(round);
        meta.round.origin = round.origin;
        meta.booking.port = round.port[8:0];
        meta.booking.day = round.day;
        transition select(round.origin) {
            ROTATE_COPY: rotate;
            default: accept;
        }
    }

    state rotate {
        meta.booking.is_rotate = true;
        transition accept;
    }
}

control GoRound(inout metadata_t meta, inout MirrorType_t mirror_type)(bit<8> origin) {
    apply {
        mirror_type = ROUND_MIRROR;
        meta.round = { origin, (MirrorId_t)ROTATE_SESSION, (bit<16>)meta.egress_port };
    }
}

#endif
