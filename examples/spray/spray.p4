// A router that sprays packets over equal paths, each at random, and counts what each port sends.

#include <core.p4>
#include <v1model.p4>

header ethernet_h {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header ipv4_h {
    bit<128> before_dst;
    bit<32> dst;
}

struct headers_t {
    ethernet_h ethernet;
    ipv4_h ipv4;
}

struct metadata_t {
    bit<8> dice;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            0x0800: ipv4;
            default: accept;
        }
    }

    state ipv4 {
        packet.extract(hdr.ipv4);
        transition accept;
    }
}

control Spray(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    counter(512, CounterType.packets) sent;

    action forward(bit<9> port) {
        standard.egress_spec = port;
        sent.count((bit<32>)port);
    }

    action deliver(bit<9> port, bit<48> mac) {
        hdr.ethernet.dst = mac;
        forward(port);
    }

    table routes {
        key = {
            hdr.ipv4.dst: exact @name("dst");
            meta.dice: range @name("dice");
        }
        actions = { forward; deliver; NoAction; }
        size = 4096;
    }

    apply {
        mark_to_drop(standard);
        if (hdr.ipv4.isValid()) {
            random(meta.dice, 0, 255);
            routes.apply();
        }
    }
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), NoChecksum(), Spray(), NoEgress(), NoChecksum(), Emit()) main;
