// Hands a probe's fields to the load balancing blocks, time too, and returns their answers.

#include <lib/flowlets.p4>
#include <lib/rate_meter.p4>
#include <lib/two_choices.p4>

header probe_h {
    bit<112> ethernet;
    bit<8> op;
    bit<32> key;
    bit<32> time;
    bit<32> a;
    bit<32> b;
    bit<32> result;
}

struct headers_t {
    probe_h probe;
}

struct metadata_t {
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.probe);
        transition accept;
    }
}

control Answer(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    TimestampSketch(16) timestamps;
    FlowletSketch(16) flowlets;
    RateMeter(16) rates;
    DrawTwo() draw;
    LessLoaded() lesser;

    apply {
        probe_h probe = hdr.probe;
        bit<8> choice = 0;
        if (probe.op == 1) {
            timestamps.apply(probe.key, probe.time, hdr.probe.result);
        } else if (probe.op == 2) {
            flowlets.apply(probe.key, probe.time, probe.a, probe.b[7:0], choice);
            hdr.probe.result = (bit<32>)choice;
        } else if (probe.op == 3) {
            rates.apply(probe.key[15:0] & 15, probe.a[15:0], (bit<48>)probe.time, probe.b,
                        hdr.probe.result);
        } else {
            // A candidate's load is its number.
            bit<8> first;
            bit<8> second;
            draw.apply(probe.a[7:0], first, second);
            lesser.apply(first, (bit<32>)first, second, (bit<32>)second, choice);
            hdr.probe.result = 8w0 ++ first ++ second ++ choice;
        }
        standard.egress_spec = standard.ingress_port;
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

V1Switch(Parse(), NoChecksum(), Answer(), NoEgress(), NoChecksum(), Emit()) main;
