// FastLane (Zats et al., SoCC 2015). A TCP segment that congestion drops goes back to its sender as
// a notice: its headers alone, with the addresses swapped and a DSCP of their own. Its IP length
// stays, to tell how much was lost.
//
// Egress makes the notice, and sends it round to ingress, which routes it like any packet. Every
// switch on its way gives it the top queue, and holds it to the caps of the port that it leaves by.

#ifndef FASTLANE_P4
#define FASTLANE_P4

#include <notice_caps.p4>
#include "ecn.p4"
#include "headers.p4"
#ifdef WITH_INT
#include "int/stack.p4"
#endif

const bit<6> DSCP_NOTICE = 63;  // of those that RFC 2474 leaves for local use
#define NOTICE_BYTES 54
const bit<8> NOTICES_PASSED = 0;
const bit<8> NOTICES_CAPPED = 1;

// Before forwarding. Nothing is said of a lost notice, so one cannot lead to another.
control NoticeEntry(inout headers_t hdr, in metadata_t meta, out bool is_notice,
                    out bool wants_notice) {
    bool enabled;

    action off() {
        enabled = false;
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    // A host must not take the top queue, nor hide from telemetry.
    action remark() {
        hdr.ipv4.dscp = 0;
    }

    table host_ports {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { remark; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        is_notice = false;
        wants_notice = false;
        mode.apply();
        if (enabled && hdr.ipv4.isValid()) {
            if (hdr.ipv4.dscp == DSCP_NOTICE) {
                is_notice = !host_ports.apply().hit;
            }
            if (!is_notice && hdr.ports.isValid() && hdr.ipv4.ihl == 5) {
#ifdef WITH_INT
                if (hdr.int_md.isValid()) {
                    wants_notice = hdr.int_md.proto == PROTO_TCP;
                } else
#endif
                if (hdr.ipv4.proto == PROTO_TCP) {
                    wants_notice = true;
                }
            }
        }
    }
}

// After forwarding, for a notice. The meter lets in what a queue of the buffer's cap would, were it
// served at the bandwidth's. A notice beyond that may use a port where only notices wait.
control NoticeGate(inout metadata_t meta) {
    NoticeMeter() rate;
    NoticeBacklog() backlog;
    DropCounter(2) notices;

    bit<32> most_waiting = 0;
    bool may_borrow = false;

    action limit(bit<32> waiting, bit<1> borrows) {
        most_waiting = waiting;
        may_borrow = (bool)borrows;
    }

    table caps {
        actions = { limit; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    apply {
        if (meta.forward) {
            CUT_AGAIN(NOTICE_BYTES)
            caps.apply();
            bool is_within;
            rate.apply(meta.egress_port, is_within);
            bool has_room;
            bool is_spare;
            backlog.apply(meta.egress_port, most_waiting, has_room, is_spare);
            bit<8> fate = NOTICES_PASSED;
            if (has_room && (is_within || may_borrow && is_spare)) {
                meta.urgent = true;
            } else {
                meta.forward = false;
                fate = NOTICES_CAPPED;
            }
            notices.apply(fate);
        }
    }
}

// In egress, for a dropped segment. The shell then cuts it to NOTICE_BYTES.
control MakeNotice(inout headers_t hdr) {
#ifdef WITH_INT
    IntRemove() int_remove;
#endif

    action turn_round() {
        bit<32> sender = hdr.ipv4.src;
        hdr.ipv4.src = hdr.ipv4.dst;
        hdr.ipv4.dst = sender;
        hdr.ipv4.dscp = DSCP_NOTICE;
        hdr.ipv4.ecn = ECN_NOT_CAPABLE;
        hdr.ipv4.ttl = 64;
        // Balancers keep what they know of the way out in these.
        hdr.ethernet = { ROUTER_MAC, ROUTER_MAC, ETHERTYPE_IPV4 };
        hdr.loss_tag.setInvalid();
    }

    apply {
#ifdef WITH_INT
        if (hdr.int_md.isValid()) {
            int_remove.apply(hdr);
        }
#endif
        turn_round();
    }
}

#endif
