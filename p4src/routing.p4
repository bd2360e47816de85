// Longest-prefix routing, with equal-cost paths chosen by the flow.

#ifndef ROUTING_P4
#define ROUTING_P4

#include <arch.p4>
#include "headers.p4"

control Routing(inout headers_t hdr, inout metadata_t meta) {
    Crc32OfFive() flow_crc;
    Crc32OfOne() mixing_crc;

    bit<16> group = 0;
    bit<16> bucket_mask = 0;
    bit<16> bucket;
    bit<32> salt = 0;

    action no_route() {
        meta.drop_reason = DropReason.NO_ROUTE;
    }

    action to_switch(port_t port) {
        meta.forward = true;
        meta.egress_port = port;
    }

    action to_host(port_t port, bit<48> mac) {
        to_switch(port);
        hdr.ethernet.dst = mac;
        hdr.ethernet.src = ROUTER_MAC;
    }

    action to_group(bit<16> id, bit<16> mask, bit<32> switch_salt) {
        group = id;
        bucket_mask = mask;
        salt = switch_salt;
    }

    table routes {
        key = { hdr.ipv4.dst: lpm @name("dst"); }
        actions = { to_host; to_switch; to_group; no_route; }
        const default_action = no_route;
        size = 4096;
    }

    // A group is a power of two of buckets, shared out among its ports: no division is needed.
    table buckets {
        key = {
            group: exact @name("group");
            bucket: exact @name("bucket");
        }
        actions = { to_switch; no_route; }
        const default_action = no_route;
        size = 16384;
    }

    apply {
        switch (routes.apply().action_run) {
            to_group: {
                // The salt is added, since a CRC is linear: hashed in, it would leave each tier
                // making the same choice as the one before.
                bit<32> flow;
                flow_crc.apply(
                    0, hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, flow);
                flow = flow + salt;
                mixing_crc.apply(flow, bucket, _);
                bucket = bucket & bucket_mask;
                buckets.apply();
            }
        }
    }
}

#endif
