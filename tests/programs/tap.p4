// Sends every packet to port 2 unchanged, having parsed more of it than a simulated host stores.

#include <core.p4>
#include <v1model.p4>

header bytes_h {
    bit<800> bytes;
}

struct headers_t {
    bytes_h first;
}

struct metadata_t { }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.first);
        transition accept;
    }
}

control Nothing(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control ToPort2(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        standard.egress_spec = 2;
    }
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), Nothing(), ToPort2(), NoEgress(), Nothing(), Emit()) main;
