// What LossRadar's controller needs beside the meters.

#ifndef DIAGNOSIS_P4
#define DIAGNOSIS_P4

#include "headers.p4"

// Local MAC addresses that begin so name an upstream meter.
const bit<24> METER_MACS = 0x02FAB1;

// The meters leave out what the ACL drops, which would hide a corrupted rule. So each denial is
// checked against a second copy of the rules.
control AclAudit(in headers_t hdr, inout metadata_t meta) {
    action intended() {
    }

    action unintended() {
        meta.drop_reason = DropReason.ACL_UNINTENDED;
    }

    table rules {
        key = {
            hdr.ipv4.src: ternary @name("src");
            hdr.ipv4.dst: ternary @name("dst");
            hdr.ipv4.proto: ternary @name("proto");
            hdr.ports.isValid(): ternary @name("has_ports");
            meta.ports: ternary @name("ports");
        }
        actions = { intended; unintended; }
        default_action = intended;
        size = 1024;
    }

    apply {
        if (meta.drop_reason == DropReason.ACL) {
            rules.apply();
        }
    }
}

// A packet that enters switches without meters carries its upstream meter's name, as its source
// MAC. Where it comes out, the downstream meter counts it under a spare port kept for that name.
control BlackBoxEntrance(inout headers_t hdr, in metadata_t meta) {
    action name_meter(bit<48> mac) {
        hdr.ethernet.src = mac;
    }

    table ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { name_meter; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        if (hdr.loss_tag.isValid()) {
            ports.apply();
        }
    }
}

control BlackBoxExit(in headers_t hdr, inout metadata_t meta) {
    action count_under(port_t spare_port) {
        meta.meter_port = spare_port;
    }

    table meters {
        key = {
            meta.ingress_port: exact @name("port");
            hdr.ethernet.src[47:5]: exact @name("mac");  // the rest may name a queue
        }
        actions = { count_under; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        meta.meter_port = meta.ingress_port;
        if (hdr.loss_tag.isValid() && hdr.ethernet.src[47:24] == METER_MACS) {
            meters.apply();
        }
    }
}

#endif
