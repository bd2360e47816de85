// Asks the traffic manager for whatever the packet says, and writes in it the depths that it saw.

#include "../../p4src/v1model/traffic_manager.p4"

header orders_h {
    bit<8> queue;
    bit<8> requests;
    bit<8> first_queue;
    bit<32> paused;
    bit<32> port_depth;
    bit<32> queue_depth;
}

struct headers_t {
    orders_h orders;
}

struct metadata_t {
    traffic_manager_t traffic_manager;
}

const bit<9> PORT = 2;

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.orders);
        transition accept;
    }
}

control Nothing(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control Obey(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        bit<5> queue = hdr.orders.queue[4:0];
        traffic_manager_port_depths.read(hdr.orders.port_depth, (bit<32>)PORT);
        traffic_manager_queue_depths.read(hdr.orders.queue_depth, (bit<32>)(PORT ++ queue));
        meta.traffic_manager.queue = queue;
        meta.traffic_manager.requests = hdr.orders.requests;
        meta.traffic_manager.port = PORT;
        meta.traffic_manager.first_queue = hdr.orders.first_queue[4:0];
        meta.traffic_manager.paused = hdr.orders.paused;
        standard.egress_spec = PORT;
        if (hdr.orders.requests != 0) {
            mark_to_drop(standard);
        }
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

V1Switch(Parse(), Nothing(), Obey(), NoEgress(), Nothing(), Emit()) main;
