// Carries INT's note to egress, in front of the packet or of its mirrored copy.

#ifndef INT_NOTE_P4
#define INT_NOTE_P4

#include <arch.p4>
#include "../headers.p4"
#include "origins.p4"

header int_egress_note_h {
    bit<8> origin;
    bit<8> report;
    bit<16> ingress_port;
    bit<16> egress_port;
    bit<48> arrival;
    bit<32> latency;
    bit<32> queue;
}

parser ParseIngressNote(packet_in packet, inout metadata_t meta) {
    state start {
        int_ingress_note_h note;
        packet.extract(note);
        meta.int_copy.origin = note.origin;
        meta.int_note.report = (Report)note.report;
        meta.int_note.role = (IntRole)note.role;
        meta.int_note.drop_reason = note.drop_reason;
        meta.int_note.ingress_port = note.ingress_port;
        meta.int_note.egress_port = note.egress_port;
        meta.int_note.arrival = note.arrival;
        transition accept;
    }
}

parser ParseEgressNote(packet_in packet, inout metadata_t meta) {
    state start {
        int_egress_note_h note;
        packet.extract(note);
        meta.int_copy.origin = note.origin;
        meta.int_note.report = (Report)note.report;
        meta.int_note.ingress_port = note.ingress_port;
        meta.int_note.egress_port = note.egress_port;
        meta.int_note.arrival = note.arrival;
        meta.int_note.latency = note.latency;
        meta.int_note.queue = note.queue;
        transition accept;
    }
}

#define INT_INGRESS_NOTE(origin) {                                                             \
    origin, (bit<8>)meta.int_note.report, (bit<8>)meta.int_note.role, meta.int_note.drop_reason, \
    meta.int_note.ingress_port, meta.int_note.egress_port, meta.int_note.arrival               \
}

#define INT_EGRESS_NOTE {                                                                      \
    meta.int_copy.origin, (bit<8>)meta.int_note.report, meta.int_note.ingress_port,            \
    meta.int_note.egress_port, meta.int_note.arrival, meta.int_note.latency, meta.int_note.queue \
}

// A deparser takes no constants, so they go in metadata.
control AskForCopy(inout metadata_t meta, inout MirrorType_t mirror_type)(bit<8> origin) {
    apply {
        if (meta.int_note.report != Report.NONE) {
            mirror_type = REPORT_MIRROR;
            meta.int_copy = { origin, (MirrorId_t)REPORT_SESSION };
        }
    }
}

#endif
