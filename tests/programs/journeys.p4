// A packet's ways through a switch. `op` picks one, and egress writes down what it saw.

#include <core.p4>
#include <v1model.p4>

header probe_h {
    bit<8> op;
    bit<8> port;
    bit<8> priority;
    bit<8> instance_type;
    bit<8> kept;
    bit<8> forgotten;
    bit<16> instance;
    bit<32> depth;
    bit<32> waited;
    bit<8> setting;
}

struct headers_t {
    probe_h probe;
}

struct metadata_t {
    @field_list(1)
    bit<8> kept;
    bit<8> forgotten;
}

const bit<8> CLONE = 1;
const bit<8> CLONE_IN_EGRESS = 2;
const bit<8> RESUBMIT = 3;
const bit<8> RECIRCULATE = 4;
const bit<8> MULTICAST = 5;
const bit<8> TRUNCATE = 6;
const bit<8> RECIRCULATE_FOR_EVER = 7;

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.probe);
        transition accept;
    }
}

control Nothing(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    action set(bit<8> value) {
        hdr.probe.setting = value;
    }

    table setting {
        actions = { set; NoAction; }
        default_action = NoAction;
    }

    apply {
        setting.apply();
        standard.egress_spec = (bit<9>)hdr.probe.port;
        standard.priority = (bit<3>)hdr.probe.priority;
        hdr.probe.instance_type = (bit<8>)standard.instance_type;
        if (standard.instance_type == 0) {
            meta.kept = 0xAA;
            meta.forgotten = 0xBB;
            switch (hdr.probe.op) {
                CLONE: {
                    clone_preserving_field_list(CloneType.I2E, 5, 1);
                    hdr.probe.op = 0;
                }
                RESUBMIT: { resubmit_preserving_field_list(1); }
                MULTICAST: { standard.mcast_grp = (bit<16>)hdr.probe.port; }
                TRUNCATE: { truncate(3); }
            }
        }
    }
}

control egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        if (standard.instance_type != 0) {
            hdr.probe.instance_type = (bit<8>)standard.instance_type;
        }
        hdr.probe.kept = meta.kept;
        hdr.probe.forgotten = meta.forgotten;
        hdr.probe.instance = standard.egress_rid;
        hdr.probe.depth = (bit<32>)standard.deq_qdepth;
        hdr.probe.waited = standard.deq_timedelta;
        if (hdr.probe.op == CLONE_IN_EGRESS) {
            clone_preserving_field_list(CloneType.E2E, 5, 1);
            hdr.probe.op = 0;
        } else if (hdr.probe.op == RECIRCULATE) {
            recirculate_preserving_field_list(1);
            hdr.probe.op = 0;
        } else if (hdr.probe.op == RECIRCULATE_FOR_EVER) {
            recirculate_preserving_field_list(1);
        }
    }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), Nothing(), ingress(), egress(), Nothing(), Emit()) main;
