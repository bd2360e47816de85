// Hands a probe's fields to the counting and arithmetic blocks, and returns their answers.

#include <lib/arithmetic.p4>
#include <lib/cardinality.p4>
#include <lib/count_min.p4>
#include <lib/curve.p4>
#include <lib/queue_meter.p4>
#include <lib/sketch.p4>
#include <lib/window.p4>

header probe_h {
    bit<112> ethernet;
    bit<8> op;
    bit<32> a;
    bit<32> b;
    bit<32> time;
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
    LogArithmetic(1024) multiply;
    LogArithmetic(1024) divide;
    SketchPlace() key_hash;
    WindowTurn(1) turn;
    Cardinality(1, 256) distinct;
    CountMinSketch() counts;
    LeastDepth(1) least;
    TimeAbove(1) above;

    apply {
        probe_h probe = hdr.probe;
        bit<32> elapsed;
        turn.apply(0, probe.time, elapsed);
        if (probe.op == 1) {
            multiply.apply(probe.a, probe.b, hdr.probe.result);
        } else if (probe.op == 2) {
            divide.apply(probe.a, probe.b, hdr.probe.result);
        } else if (probe.op == 3) {
            sketch_place_t place;
            key_hash.apply(probe.a, 0, 0, 0, 0, 0xFFFF, place);
            distinct.apply(0, place.row0 & 255, place.row1, true, probe.time, elapsed != 0,
                           hdr.probe.result);
        } else if (probe.op == 4) {
            counts.apply(probe.a[15:0], probe.a[31:16], probe.time, 1024, probe.b,
                         hdr.probe.result);
        } else if (probe.op == 5) {
            least.apply(0, elapsed != 0, probe.a, hdr.probe.result);
        } else {
            above.apply(0, probe.a, probe.b, probe.time, hdr.probe.result);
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
