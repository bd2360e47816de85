// INT in ingress: which packets are watched, what this switch is to them, and the reports that
// need a packet as it came, with its stack.

#ifndef INT_INGRESS_P4
#define INT_INGRESS_P4

#include <arch.p4>
#include "../headers.p4"
#include "change.p4"

const bit<16> NO_INTERFACE = 0xFFFF;

// Until IntIngress, all see the host's own protocol, as the parser gives them its own ports.
control IntUnwrap(inout headers_t hdr, inout metadata_t meta) {
    apply {
        // LossRadar may later count the packet under another port.
        meta.int_note.ingress_port = (bit<16>)meta.ingress_port;
        if (hdr.int_md.isValid()) {
            hdr.ipv4.proto = hdr.int_md.proto;
        }
    }
}

// A host must not forge a path. While INT is off, no port is trusted.
control IntGuard(in headers_t hdr, inout metadata_t meta) {
    action refuse() {
        meta.forward = false;
        meta.drop_reason = DropReason.FOREIGN_HEADER;
    }

    table trusted {
        key = { meta.int_note.ingress_port[8:0]: exact @name("port"); }
        actions = { NoAction; @defaultonly refuse; }
        const default_action = refuse;
        size = 512;
    }

    apply {
        if (hdr.int_md.isValid()) {
            trusted.apply();
        }
    }
}

control IntIngress(inout headers_t hdr, inout metadata_t meta) {
    PeriodClock() clock;
    ChangeDetector() changes;

    bool enabled;
    coarse_time_t period_mask = 0;
    bool from_host = false;
    bool to_host = false;
    bool listed = false;

    action off() {
        enabled = false;
    }

    action on(coarse_time_t mask) {
        enabled = true;
        period_mask = mask;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action enter() {
        from_host = true;
    }

    table entrances {
        key = { meta.int_note.ingress_port[8:0]: exact @name("port"); }
        actions = { enter; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action leave() {
        to_host = true;
    }

    table exits {
        key = { meta.egress_port: exact @name("port"); }
        actions = { leave; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action watch() {
        listed = true;
    }

    table watch_list {
        key = {
            hdr.ipv4.src: ternary @name("src");
            hdr.ipv4.dst: ternary @name("dst");
            hdr.ipv4.proto: ternary @name("proto");
            hdr.ports.isValid(): ternary @name("has_ports");
            meta.ports: ternary @name("ports");
        }
        actions = { watch; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled) {
            meta.int_note.egress_port = (bit<16>)meta.egress_port;
            meta.int_note.drop_reason = (bit<8>)meta.drop_reason;
            meta.int_note.arrival = FABRIC_CLOCK;
            coarse_time_t period;
            clock.apply(meta.clock, period_mask, period);

            entrances.apply();
            exits.apply();
            if (enabled && from_host && hdr.ports.isValid()
                    && hdr.ipv4.ihl == 5 && hdr.ipv4.more_fragments == 0) {
                watch_list.apply();
            }

            // A packet that vanishes without a reason is a fault's doing, which tells nobody.
            Report candidate = Report.NONE;
            bit<16> state = 0;
            if (hdr.int_md.isValid() || listed) {
                if (meta.drop_reason != DropReason.NONE) {
                    candidate = Report.DROP;
                    state[7:0] = (bit<8>)meta.drop_reason;
                    meta.int_note.egress_port = NO_INTERFACE;
                } else if (meta.forward && to_host) {
                    candidate = Report.PATH;
                    meta.int_note.role = IntRole.SINK;
                    if (hdr.int_md.isValid()) {
                        state = hdr.int_md.signature;
                    }
                } else if (hdr.int_md.isValid()) {
                    meta.int_note.role = IntRole.TRANSIT;
                } else {
                    meta.int_note.role = IntRole.SOURCE;
                }
            }

            // What is in a malformed or forged packet means nothing.
            if (candidate != Report.NONE && meta.drop_reason != DropReason.MALFORMED
                    && meta.drop_reason != DropReason.FOREIGN_HEADER) {
                recall_t recall = FAMILIAR;
                changes.apply(
                    hdr.ipv4, meta.ports, state, meta.int_note.ingress_port, period, recall);
                if (IS_NEWS(recall)) {
                    meta.int_note.report = candidate;
                }
            }

            if (hdr.int_md.isValid()) {
                hdr.ipv4.proto = PROTO_UDP;
                if (to_host && hdr.int_md.discard == 1) {
                    meta.forward = false;
                }
            }
        }
    }
}

#endif
