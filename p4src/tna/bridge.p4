// Egress gets no metadata from ingress, so the features send theirs in front of the packet. A
// mirrored copy has only its own note there.

#ifndef BRIDGE_P4
#define BRIDGE_P4

#include "../headers.p4"
#ifdef WITH_INT
#include "int_note.p4"
#endif
#ifdef WITH_SCHEDULER
#include "scheduler_shell.p4"
#endif

control FillBridge(inout headers_t hdr, in metadata_t meta) {
#ifdef WITH_SCHEDULER
    FillBooking() booking;
#endif

    apply {
#ifdef WITH_INT
        hdr.int_note = INT_INGRESS_NOTE(ORIGINAL);
#endif
#ifdef WITH_SCHEDULER
        booking.apply(hdr.booking, meta);
#endif
#ifdef WITH_LOSS_RADAR
        hdr.loss_bridge = { meta.loss_place.row0, meta.loss_place.row1, meta.loss_place.row2 };
#endif
#if defined(WITH_SUNDIAL) && defined(WITH_INT)
        hdr.clock_bridge = { meta.clock_offset };
#endif
    }
}

parser ParseBridge(packet_in packet, inout metadata_t meta) {
#ifdef WITH_INT
    ParseIngressNote() note;
    ParseIngressNote() ingress_note;
    ParseEgressNote() egress_note;
#endif
#ifdef WITH_SCHEDULER
    ParseBooking() booking;
    ParseRound() round;
#endif

    state start {
#if defined(WITH_INT) || defined(WITH_SCHEDULER)
        transition select(packet.lookahead<bit<8>>()) {
#ifdef WITH_INT
            INGRESS_COPY: ingress_copy;
            EGRESS_COPY: egress_copy;
#endif
#ifdef WITH_SCHEDULER
            ROTATE_COPY: round_copy;
            MARKER_COPY: round_copy;
#endif
            default: original;
        }
    }

#ifdef WITH_INT
    state ingress_copy {
        ingress_note.apply(packet, meta);
        transition accept;
    }

    state egress_copy {
        egress_note.apply(packet, meta);
        transition accept;
    }
#endif

#ifdef WITH_SCHEDULER
    state round_copy {
        round.apply(packet, meta);
        transition accept;
    }
#endif

    state original {
#endif
#ifdef WITH_INT
        note.apply(packet, meta);
#endif
#ifdef WITH_SCHEDULER
        booking.apply(packet, meta);
#endif
#ifdef WITH_LOSS_RADAR
        loss_bridge_h bridge;
        packet.extract(bridge);
        meta.loss_place.row0 = bridge.row0;
        meta.loss_place.row1 = bridge.row1;
        meta.loss_place.row2 = bridge.row2;
#endif
#if defined(WITH_SUNDIAL) && defined(WITH_INT)
        clock_bridge_h clock;
        packet.extract(clock);
        meta.clock_offset = clock.offset;
#endif
        transition accept;
    }
}

#endif
