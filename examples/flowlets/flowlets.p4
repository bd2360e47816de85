// A router that gives each new flowlet the less loaded of two random paths. Compile it with
//
//     python -m p4fabric.build examples/flowlets/flowlets.p4 --library p4src

#include <lib/flowlets.p4>
#include <lib/rate_meter.p4>
#include <lib/two_choices.p4>

header ipv4_flow_h {
    bit<112> ethernet;
    bit<96> before_addresses;
    bit<32> src;
    bit<32> dst;
    bit<32> ports;
}

struct headers_t {
    ipv4_flow_h flow;
}

struct metadata_t {
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.flow);
        transition accept;
    }
}

control Balance(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    DrawTwo() draw;
    RateMeter(256) rates;
    LessLoaded() lesser;
    FlowletSketch(1024) flowlets;

    bit<8> first_port = 0;
    bit<8> port_mask = 0;
    bit<32> flowlet_gap = 0;
    bit<32> rate_decay = 0;

    // A power of two of consecutive ports.
    action among(bit<8> first, bit<8> mask, bit<32> gap, bit<32> decay) {
        first_port = first;
        port_mask = mask;
        flowlet_gap = gap;
        rate_decay = decay;
    }

    table routes {
        key = { hdr.flow.dst: exact @name("dst"); }
        actions = { among; NoAction; }
        size = 4096;
    }

    apply {
        mark_to_drop(standard);
        if (hdr.flow.ethernet[15:0] == 0x0800 && routes.apply().hit) {
            bit<48> now = standard.ingress_global_timestamp;
            bit<8> one;
            bit<8> other;
            bit<32> load;
            bit<32> other_load;
            draw.apply(port_mask, one, other);
            rates.apply((bit<16>)(first_port + one), 0, now, rate_decay, load);
            rates.apply((bit<16>)(first_port + other), 0, now, rate_decay, other_load);
            bit<8> choice;
            lesser.apply(one, load, other, other_load, choice);

            bit<32> flow;
            hash(flow, HashAlgorithm.crc32, 32w0, { hdr.flow.src, hdr.flow.dst, hdr.flow.ports },
                 33w0x100000000);
            bit<8> route;
            flowlets.apply(flow, now[31:0], flowlet_gap, choice, route);
            bit<8> port = first_port + (route & port_mask);
            rates.apply((bit<16>)port, (bit<16>)standard.packet_length, now, rate_decay, _);
            standard.egress_spec = (bit<9>)port;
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

V1Switch(Parse(), NoChecksum(), Balance(), NoEgress(), NoChecksum(), Emit()) main;
