// Longest-prefix routing, with equal-cost paths chosen by the flow.

#ifndef ROUTING_P4
#define ROUTING_P4

#include <arch.p4>
#include "headers.p4"

// A route's equal-cost paths, if it has several.
struct group_t {
    bool chosen;
    bit<16> id;
    bit<16> bucket_mask;
    bit<32> salt;
}

action no_route(out DropReason reason) {
    reason = DropReason.NO_ROUTE;
}

action to_switch(out bool forward, out port_t egress_port, port_t port) {
    forward = true;
    egress_port = port;
}

control Routing(inout headers_t hdr, inout metadata_t meta, inout group_t group) {
    action to_host(port_t port, bit<48> mac) {
        to_switch(meta.forward, meta.egress_port, port);
        hdr.ethernet.dst = mac;
        hdr.ethernet.src = ROUTER_MAC;
    }

    action to_group(bit<16> id, bit<16> mask, bit<32> switch_salt) {
        group = { true, id, mask, switch_salt };
    }

    table routes {
        key = { hdr.ipv4.dst: lpm @name("dst"); }
        actions = {
            to_host;
            to_switch(meta.forward, meta.egress_port);
            to_group;
            no_route(meta.drop_reason);
        }
        const default_action = no_route(meta.drop_reason);
        size = 4096;
    }

    apply {
        routes.apply();
    }
}

// Picks one of a group's ports.
control Ecmp(in headers_t hdr, inout metadata_t meta, in group_t group) {
    Crc32OfFive() flow_crc;
    Crc32OfOne() mixing_crc;

    bit<16> bucket;

    // A group is a power of two of buckets, shared out among its ports: no division is needed.
    table buckets {
        key = {
            group.id: exact @name("group");
            bucket: exact @name("bucket");
        }
        actions = { to_switch(meta.forward, meta.egress_port); no_route(meta.drop_reason); }
        const default_action = no_route(meta.drop_reason);
        size = 16384;
    }

    apply {
        IDLE_UNLESS(group.chosen) {
            // The salt is added, since a CRC is linear: hashed in, it would leave each tier
            // making the same choice as the one before.
            bit<32> flow;
            flow_crc.apply(
                0, hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, flow);
            flow = flow + group.salt;
            mixing_crc.apply(flow, group.bucket_mask, bucket, _);
            if (group.chosen) {
                buckets.apply();
            }
        }
    }
}

#endif
