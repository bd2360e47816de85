// A router that tells the controller, for each port and window, how many flows it carried, their
// mean size and the largest. Compile it with
//
//     python -m p4fabric.build examples/census/census.p4 --library p4src

#include <lib/arithmetic.p4>
#include <lib/cardinality.p4>
#include <lib/count_min.p4>
#include <lib/queue_meter.p4>
#include <lib/sketch.p4>
#include <lib/window.p4>

const bit<32> PORTS = 512;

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

struct census_t {
    bit<16> port;
    bit<32> flows;
    bit<32> mean_bytes;
    bit<32> largest_bytes;
    bit<32> standing_depth;
}

struct metadata_t {
    bit<32> window;
    census_t census;
}

// Only egress sees a queue, and only ingress can send a digest.
register<bit<32>>(PORTS) standing_depths;

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.flow);
        transition accept;
    }
}

control Count(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    WindowTurn(PORTS) turn;
    SketchPlace() flow_hash;
    Cardinality(PORTS, PORTS * 128) flows;
    WindowSum(PORTS, true) bytes;
    LogArithmetic(1024) mean;
    CountMinSketch() sizes;
    WindowLeast(PORTS) largest;  // of sizes with their bits inverted

    bit<32> window_ticks = 0;

    action forward(bit<9> port, bit<32> mask) {
        standard.egress_spec = port;
        meta.census.port = (bit<16>)port;
        meta.window = standard.ingress_global_timestamp[31:0] & mask;
        window_ticks = ~mask + 1;
    }

    table routes {
        key = { hdr.flow.dst: exact @name("dst"); }
        actions = { forward; NoAction; }
        size = 4096;
    }

    apply {
        mark_to_drop(standard);
        if (hdr.flow.ethernet[15:0] == 0x0800 && routes.apply().hit) {
            cell_index_t port = meta.census.port;
            bit<32> elapsed;
            turn.apply(port, meta.window, elapsed);
            bool restarts = elapsed != 0;

            sketch_place_t place;
            flow_hash.apply(hdr.flow.src, hdr.flow.dst, hdr.flow.ports, 0, 0, 0xFFFF, place);
            bit<32> keys;
            flows.apply(port, port << 7 | place.row0 & 127, place.row1, true, meta.window,
                        restarts, keys);
            bit<32> all_bytes;
            bytes.apply(port, restarts, standard.packet_length, all_bytes);

            // A count must stay below the floor's jump, so it is of 16 bytes at a time.
            bit<32> amount = standard.packet_length + 8 >> 4;
            bit<32> size;
            sizes.apply(place.row2, place.row3, meta.window, window_ticks, amount, size);
            bit<32> inverted;
            largest.apply(port, restarts, ~(size + amount), inverted);

            if (restarts && keys != 0 && inverted != 0) {
                meta.census.flows = keys + 128 >> 8;
                mean.apply(all_bytes, keys, meta.census.mean_bytes);
                meta.census.largest_bytes = ~inverted << 4;
                standing_depths.read(meta.census.standing_depth, (bit<32>)port);
                digest(1, meta.census);
            }
        }
    }
}

control Meter(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    WindowTurn(PORTS) turn;
    LeastDepth(PORTS) depths;

    apply {
        bit<32> elapsed;
        turn.apply(meta.census.port, meta.window, elapsed);
        bit<32> least;
        depths.apply(meta.census.port, elapsed != 0, (bit<32>)standard.deq_qdepth, least);
        standing_depths.write((bit<32>)meta.census.port, least);
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), NoChecksum(), Count(), Meter(), NoChecksum(), Emit()) main;
