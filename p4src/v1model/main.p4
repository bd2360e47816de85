// The fabric on v1model, with every feature compiled in and switched on by a table.

#define WITH_FLOW_RADAR
#define WITH_HPCC
#define WITH_LOSS_RADAR

#include <arch.p4>
#include "../fabric.p4"

const bit<3> TOP_PRIORITY = 7;

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard_metadata) {
    FabricParser() fabric;

    state start {
        fabric.apply(packet, hdr, meta);
        transition accept;
    }
}

control VerifyIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(
            hdr.ipv4.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

// For experiments: a switch that forgets where a packet was going, and tells nobody.
control Faults(in headers_t hdr, inout metadata_t meta) {
    action swallow() {
        meta.forward = false;
    }

    table blackhole {
        key = { hdr.ipv4.dst: exact @name("dst"); }
        actions = { swallow; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        if (hdr.ipv4.isValid()) {
            blackhole.apply();
        }
    }
}

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata) {
    Forwarding() forwarding;
    Faults() faults;
    Telemetry() telemetry;

    apply {
        meta.ingress_port = standard_metadata.ingress_port;
        meta.clock = standard_metadata.ingress_global_timestamp;
        meta.malformed = meta.malformed || standard_metadata.parser_error != error.NoError;
        meta.bad_checksum = standard_metadata.checksum_error == 1;

        forwarding.apply(hdr, meta);
        faults.apply(hdr, meta);
        telemetry.apply(hdr, meta);

        if (meta.link_changed) {
            digest(1, meta.link_report);
        }
        if (meta.urgent) {
            standard_metadata.priority = TOP_PRIORITY;
        }
        if (meta.forward) {
            standard_metadata.egress_spec = meta.egress_port;
        } else {
            mark_to_drop(standard_metadata);
        }
    }
}

control egress(inout headers_t hdr, inout metadata_t meta,
               inout standard_metadata_t standard_metadata) {
    Departure() departure;

    apply {
        meta.clock = standard_metadata.egress_global_timestamp;
        meta.queue_depth = (bit<32>)standard_metadata.deq_qdepth;
        meta.frame_bytes = (bit<16>)standard_metadata.packet_length;
        departure.apply(hdr, meta);
    }
}

control UpdateIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(
            hdr.ipv4.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), VerifyIpv4(), ingress(), egress(), UpdateIpv4(), Emit()) main;
