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

#define BOOKING_HEADER {                                                                       \
    ORIGINAL, 0, meta.scheduling.is_own, 0, meta.booking.in_ring, 0, meta.booking.nudges,      \
    DAY_OF(meta.scheduling.booked), meta.scheduling.booked[15:0]                               \
}

parser ParseBooking(packet_in packet, inout metadata_t meta) {
    state start {
        booking_h booking;
        packet.extract(booking);
        meta.scheduling.is_own = booking.is_own;
        meta.booking.in_ring = booking.in_ring;
        meta.booking.marks_itself = booking.in_ring;
        meta.booking.nudges = booking.nudges;
        meta.booking.day = booking.day;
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
