// Presto (He et al., SIGCOMM 2015). A host's first switch cuts each TCP flow into flowcells, and
// sends them over spanning trees in turn. The destination MAC becomes a label that names a tree and
// the last switch. The source MAC carries the flowcell's number, all the way to the receiving host.
//
// Flows that share a counter share their flowcells. Each still sees numbers that only rise, and one
// path for each number, which is all that a receiver relies on.

#ifndef PRESTO_P4
#define PRESTO_P4

#include <cells.p4>
#include <flowcells.p4>
#include "headers.p4"
#include "liveness.p4"
#include "routing.p4"

const bit<32> FLOWCELL_COUNTERS = 8192;

// Both are local, unicast addresses. The last byte of the source is left for a queue's number.
const bit<8> FLOWCELL_MARK = 0x16;
#define FLOWCELL_TAG_NUMBER 39:8
const bit<16> LABEL_MARK = 0x16FA;
#define LABEL_PREFIX 47:32
#define LABEL_IS_DIVERTED 24:24
#define LABEL_WAY 23:0
#define LABEL_TREE 23:16
#define LABEL_LEAF 15:0
const bit<8> NO_TREE = 0xFF;

// Labels and tags a host's packet for another leaf.
control PrestoSender(inout headers_t hdr, in metadata_t meta, in bit<32> flowcell_bytes,
                     out bool is_labelled) {
    Crc32OfFive() flow_crc;
    FlowcellCounter(FLOWCELL_COUNTERS) flowcells;
    Remainder() round_robin;

    bit<16> schedule = 0;
    bit<16> turns = 1;
    bit<16> turn;

    action label(bit<16> leaf, bit<16> id, bit<16> length) {
        hdr.ethernet.dst = LABEL_MARK ++ 8w0 ++ NO_TREE ++ leaf;
        hdr.ethernet.src = ROUTER_MAC;
        schedule = id;
        turns = length;
        is_labelled = true;
    }

    table destinations {
        key = { hdr.ipv4.dst: lpm @name("dst"); }
        actions = { label; NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    action take(bit<8> tree) {
        hdr.ethernet.dst[LABEL_TREE] = tree;
    }

    // A tree has as many turns as its weight.
    table schedules {
        key = {
            schedule: exact @name("schedule");
            turn: exact @name("turn");
        }
        actions = { take; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        is_labelled = false;
        if (destinations.apply().hit) {
            bit<32> flow;
            flow_crc.apply(
                0, hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, flow);
            // Nothing would put other packets back in order, so their flows keep to one tree.
            bit<32> flowcell = 0;
            if (hdr.ipv4.proto == PROTO_TCP && hdr.ports.isValid()) {
                flowcells.apply(flow[15:0] & (bit<16>)(FLOWCELL_COUNTERS - 1),
                                hdr.ipv4.total_length, flowcell_bytes, meta.syn == 1, flowcell);
                hdr.ethernet.src = FLOWCELL_MARK ++ flowcell ++ 8w0;
            }
            round_robin.apply(flowcell + (bit<32>)flow[31:16], turns, turn);
            schedules.apply();
        }
    }
}

// `arriving` is the packet's Ethernet header from before routing. Where a label gives no way, the
// route stands, and its hash takes in the flowcell.
control Presto(inout headers_t hdr, inout metadata_t meta, in ethernet_h arriving, in pulse_t pulse,
               inout group_t group) {
    @name("presto") PrestoSender() sender;
    // Failover does not wait for the controller, so it counts missed heartbeats for itself.
    MissCounter() misses;
    Latch(512) last_missed;
    bool enabled;
    bit<16> own_leaf = 0;
    bit<32> flowcell_bytes = 0;

    action off() {
        enabled = false;
    }

    action on(bit<16> leaf, bit<32> flowcell) {
        enabled = true;
        own_leaf = leaf;
        flowcell_bytes = flowcell;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    table host_ports {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    bool has_way = false;
    port_t way = 0;
    port_t backup_way = 0;
    bit<8> backup = NO_TREE;

    action follow(port_t port, port_t backup_port, bit<8> backup_tree) {
        has_way = true;
        way = port;
        backup_way = backup_port;
        backup = backup_tree;
    }

    // The leaves below a switch have an entry each. The tree's number alone leads towards its root.
    table labels {
        key = { hdr.ethernet.dst[LABEL_WAY]: lpm @name("label"); }
        actions = { follow; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        mode.apply();
        if (enabled) {
            bit<8> missed = 0;
            bool is_labelled = false;
            if (pulse.op != Op.NONE) {
                misses.apply(pulse.port, pulse.op, missed);
                way = pulse.port;
            } else if (hdr.ipv4.isValid() && (meta.forward || group.chosen)) {
                if (host_ports.apply().hit) {
                    sender.apply(hdr, meta, flowcell_bytes, is_labelled);
                } else if (arriving.dst[LABEL_PREFIX] == LABEL_MARK) {
                    hdr.ethernet.src = arriving.src;
                    is_labelled = arriving.dst[LABEL_LEAF] != own_leaf;
                }
            }
            if (is_labelled) {
                group.salt = group.salt + hdr.ethernet.src[FLOWCELL_TAG_NUMBER];
                labels.apply();
            }
            bit<32> silence;
            last_missed.apply((cell_index_t)way, pulse.op != Op.NONE, (bit<32>)missed, silence);
            if (has_way && silence > (bit<32>)MISSES_ALLOWED) {
                // A packet changes trees once at most, or two failures could make a loop.
                has_way = backup != NO_TREE && hdr.ethernet.dst[LABEL_IS_DIVERTED] == 0;
                hdr.ethernet.dst[LABEL_TREE] = has_way ? backup : NO_TREE;
                hdr.ethernet.dst[LABEL_IS_DIVERTED] = 1;
                way = backup_way;
            }
            if (has_way) {
                to_switch(meta.forward, meta.egress_port, way);
                group.chosen = false;
            }
        }
    }
}

#endif
