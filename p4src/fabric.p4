// The fabric's pipeline, for any architecture. A shell defines WITH_<FEATURE> for each optional
// feature that it compiles in, then applies Forwarding and Telemetry in ingress, and Departure
// in egress.

#ifndef FABRIC_P4
#define FABRIC_P4

#include <arch.p4>
#include "headers.p4"
#include "parser.p4"
#include "ack_priority.p4"
#include "acl.p4"
#include "arp.p4"
#include "balancing/balancer.p4"
#ifdef WITH_CODEL
#include "codel.p4"
#endif
#ifdef HAS_DETECTION
#include "detection.p4"
#endif
#include "ecn.p4"
#ifdef WITH_RCP
#include "feedback/rcp.p4"
#endif
#ifdef WITH_XCP
#include "feedback/xcp.p4"
#endif
#ifdef WITH_FLOW_RADAR
#include "flow_radar.p4"
#endif
#ifdef WITH_HPCC
#include "hpcc.p4"
#endif
#ifdef WITH_INT
#include "int/egress.p4"
#include "int/ingress.p4"
#include "int/report.p4"
#endif
#ifdef WITH_LINK_LOAD
#include "link_load.p4"
#endif
#include "liveness.p4"
#ifdef WITH_LOSS_RADAR
#include "loss_radar.p4"
#endif
#ifdef WITH_PRESTO
#include "presto.p4"
#endif
#ifdef WITH_PRIORITIES
#include "priorities.p4"
#endif
#include "routing.p4"
#ifdef WITH_SUNDIAL
#include "sundial/protocol.p4"
#endif

// Decides where a packet goes, or why it is dropped.
control Forwarding(inout headers_t hdr, inout metadata_t meta) {
    Acl() acl;
    Routing() routing;
    AckPriority() ack_priority;
#ifdef WITH_PRIORITIES
    Priorities() priorities;
#endif
#ifdef WITH_INT
    IntUnwrap() int_unwrap;
#endif
#ifdef WITH_BALANCER
    Balancer() balancer;
#endif
#ifdef WITH_PRESTO
    Presto() presto;
#endif
    ProxyArp() arp;
    @name("liveness") Heartbeat() heartbeat;
    // The second halves of two of those, whose tables go by the same names.
    @name("routing") Ecmp() ecmp;
    Liveness() liveness;
#ifdef WITH_SUNDIAL
    @name("sundial") ClockOffset() clock_offset;
    FabricClock() fabric_clock;
    Sundial() sundial;
#endif

    action drop(DropReason reason) {
        meta.drop_reason = reason;
    }

    // Our own headers must not let a host read a sketch, or write in another link's.
    action refuse_header() {
        drop(DropReason.FOREIGN_HEADER);
        hdr.loss_tag.setInvalid();
        hdr.command.setInvalid();
    }

    table foreign_tags {
        key = {
            meta.ingress_port: exact @name("port");
            hdr.loss_tag.isValid(): exact @name("tagged");
        }
        actions = { refuse_header; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action answer_controller() {
        hdr.command.time = COARSE_FABRIC_CLOCK;
        meta.forward = true;
        meta.urgent = true;
        meta.egress_port = CPU_PORT;
    }

    // The branches are a stage deep on Tofino. What takes longer comes after them.
    apply {
#ifdef WITH_SUNDIAL
        bool keeps_time;
        clock_offset.apply(hdr, meta, keeps_time);
        if (SPARED_UNLESS(keeps_time) && (hdr.sundial.isValid() || hdr.command.isValid()
                && hdr.command.op == Op.READ && hdr.command.target == Target.CLOCK)) {
            // It checks for itself where a message came from.
            sundial.apply(hdr, meta);
            return;
        }
        fabric_clock.apply(meta);
#endif
#ifdef WITH_INT
        int_unwrap.apply(hdr, meta);
#endif
#ifdef WITH_BALANCER
        bit<48> arriving_mac = hdr.ethernet.src;
#endif
#ifdef WITH_PRESTO
        ethernet_h arriving = hdr.ethernet;
#endif
        bool denied = false;
        group_t group = { false, 0, 0, 0 };
        pulse_t pulse = { Op.NONE, 0 };
        if (hdr.command.isValid()) {
            if (meta.ingress_port != CPU_PORT && hdr.command.op != Op.HEARTBEAT) {
                refuse_header();
            } else if (hdr.command.op == Op.TICK || hdr.command.op == Op.HEARTBEAT) {
                heartbeat.apply(hdr, meta, pulse);
#ifdef WITH_SCHEDULER
            } else if (IS_CALENDAR_OP(hdr.command.op)) {
                // The scheduler takes it.
#endif
            } else {
                answer_controller();
            }
        } else if (foreign_tags.apply().hit) {
            // The table has dropped it.
        } else if (meta.malformed || meta.bad_checksum) {
            drop(DropReason.MALFORMED);
        } else if (hdr.ipv4.isValid()) {
            acl.apply(hdr, meta, denied);
            if (hdr.ipv4.ttl[7:1] == 0) {
                drop(DropReason.TTL_EXPIRED);
            } else {
                ack_priority.apply(hdr, meta);
                routing.apply(hdr, meta, group);
            }
        } else if (hdr.arp.isValid()) {
            arp.apply(hdr, meta);
        } else {
            drop(DropReason.UNSUPPORTED);
        }

        if (denied) {
            drop(DropReason.ACL);
            meta.forward = false;
            group.chosen = false;
        }
        liveness.apply(meta, pulse);
#ifdef WITH_PRIORITIES
        priorities.apply(hdr, meta);
#endif
#ifdef WITH_BALANCER
        balancer.apply(hdr, meta, arriving_mac, group);
#endif
#ifdef WITH_PRESTO
        presto.apply(hdr, meta, arriving, pulse, group);
#endif
        ecmp.apply(hdr, meta, group);
    }
}

// Records what arrived and what became of it.
control Telemetry(inout headers_t hdr, inout metadata_t meta) {
    DropCounter(DROP_REASONS) drops;
#ifdef HAS_DETECTION
    Detection() detection;
#endif
#ifdef WITH_FLOW_RADAR
    FlowRadar() flow_radar;
#endif
#ifdef WITH_LOSS_RADAR
    LossRadarIngress() loss_radar;
#endif
#ifdef WITH_INT
    IntGuard() int_guard;
    IntIngress() int_ingress;
#endif

    apply {
#ifdef WITH_INT
        int_guard.apply(hdr, meta);
#endif
        if (meta.drop_reason != DropReason.NONE) {
            drops.apply((bit<8>)meta.drop_reason);
        }
#ifdef HAS_DETECTION
        detection.apply(hdr, meta);
#endif
#ifdef WITH_FLOW_RADAR
        flow_radar.apply(hdr, meta);
#endif
#ifdef WITH_LOSS_RADAR
        loss_radar.apply(hdr, meta);
#endif
#ifdef WITH_INT
        int_ingress.apply(hdr, meta);
#endif
    }
}

// Edits a packet as it leaves its queue.
control Departure(inout headers_t hdr, inout metadata_t meta) {
    Ecn() ecn;
#ifdef WITH_RCP
    Rcp() rcp;
#endif
#ifdef WITH_XCP
    Xcp() xcp;
#endif
#ifdef WITH_CONGA
    CongaMeter() conga_meter;
#endif
#ifdef WITH_LINK_LOAD
    LinkLoad() link_load;
#endif
#ifdef WITH_SUNDIAL
    SundialEgress() sundial;
#endif
#ifdef WITH_LOSS_RADAR
    LossRadarEgress() loss_radar;
#endif
#ifdef WITH_HPCC
    Hpcc() hpcc;
#endif
#ifdef WITH_INT
    IntEgress() int_egress;
    IntSeal() int_seal;
#endif

    apply {
        if (hdr.ipv4.isValid()) {
            hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
        }
#ifdef WITH_SCHEDULER
        if (!meta.booking.marks_itself)
#endif
        ecn.apply(hdr, meta);
#ifdef WITH_RCP
        rcp.apply(hdr, meta);
#endif
#ifdef WITH_XCP
        xcp.apply(hdr, meta);
#endif
#ifdef WITH_CONGA
        conga_meter.apply(hdr, meta);
#endif
#ifdef WITH_LINK_LOAD
        link_load.apply(meta);
#endif
#ifdef WITH_SUNDIAL
        sundial.apply(hdr, meta);
#endif
#ifdef WITH_LOSS_RADAR
        loss_radar.apply(hdr, meta);
#endif
#ifdef WITH_INT
        int_egress.apply(hdr, meta);
#endif
#ifdef WITH_HPCC
        hpcc.apply(hdr, meta);
#endif
#ifdef WITH_INT
        int_seal.apply(hdr);
#endif
    }
}

#endif
