// CONGA as published, for a switch without limits: the yardstick for p4src/balancing/conga.p4, with
// which it shares no code. A new flowlet compares every uplink, by the greater of its own load and
// what the far leaf has fed back. Rates are discounted on a timer, and feedback goes round in turn.
// The clock is in nanoseconds, and a leaf's uplinks are consecutive ports.

#include <core.p4>
#include <v1model.p4>

const bit<8> UPLINKS = 4;
const bit<8> LEVELS = 8;
const bit<48> FLOWLET_GAP = 500000;
const bit<48> AGING = 10000000;
// In each period of 2^14 ns a rate loses 2^14 / 160,000 of itself, so tau is 160 us.
const bit<64> KEPT_EACH_PERIOD = (1 << 30) - (1 << 44) / 160000;

// The tag takes the place of the source MAC.
header ethernet_h {
    bit<48> dst;
    bit<8> unused;
    bit<8> leaf;
    bit<8> uplink;
    bit<8> congestion;
    bit<8> echoed_uplink;
    bit<8> echoed_congestion;
    bit<16> ether_type;
}

header ipv4_and_ports_h {
    bit<96> before_addresses;
    bit<32> src;
    bit<32> dst;
    bit<32> ports;
}

struct headers_t {
    ethernet_h ethernet;
    ipv4_and_ports_h ip;
}

struct metadata_t {
}

// By port.
register<bit<32>>(512) recent_bytes;
register<bit<34>>(512) last_period;
register<bit<32>>(512) levels_per_byte;  // times 2^32

bit<64> discounted(in bit<64> bytes, in bit<34> periods) {
    bit<64> left = periods < 256 ? bytes : 0;
    bit<64> kept = KEPT_EACH_PERIOD;
    for (bit<8> place = 0; place < 8; place = place + 1) {
        if (periods >> place & 1 == 1) {
            left = left * kept >> 30;
        }
        kept = kept * kept >> 30;
    }
    return left;
}

action estimate_load(in bit<9> port, in bit<32> sent_bytes, in bit<48> now, out bit<8> level) {
    bit<32> bytes;
    bit<34> period;
    bit<32> scale;
    recent_bytes.read(bytes, (bit<32>)port);
    last_period.read(period, (bit<32>)port);
    levels_per_byte.read(scale, (bit<32>)port);
    bytes = (bit<32>)discounted((bit<64>)bytes, now[47:14] - period) + sent_bytes;
    recent_bytes.write((bit<32>)port, bytes);
    last_period.write((bit<32>)port, now[47:14]);
    bit<64> unbounded = (bit<64>)bytes * (bit<64>)scale >> 32;
    level = unbounded < (bit<64>)LEVELS ? (bit<8>)unbounded : LEVELS - 1;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.ip);
        transition accept;
    }
}

control Balance(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    // By leaf, then uplink.
    register<bit<8>>(65536) to_leaf;
    register<bit<8>>(65536) from_leaf;
    register<bit<48>>(65536) from_leaf_times;
    register<bit<8>>(256) next_echoes;
    // By the flow's hash.
    register<bit<8>>(65536) flowlet_uplinks;
    register<bit<48>>(65536) flowlet_times;

    bit<48> now = standard.ingress_global_timestamp;
    bit<8> peer = 0;
    bit<9> first_uplink = 0;

    action forward(bit<9> port) {
        standard.egress_spec = port;
    }

    action deliver(bit<9> port) {
        standard.egress_spec = port;
    }

    action cross(bit<8> own_leaf, bit<8> far_leaf, bit<9> first_port) {
        hdr.ethernet.leaf = own_leaf;
        peer = far_leaf;
        first_uplink = first_port;
    }

    table routes {
        key = {
            standard.ingress_port: exact @name("port");
            hdr.ip.dst: exact @name("dst");
        }
        actions = { forward; deliver; cross; NoAction; }
        size = 8192;
    }

    action learn() {
        bit<32> path = (bit<32>)(hdr.ethernet.leaf ++ hdr.ethernet.uplink);
        from_leaf.write(path, hdr.ethernet.congestion);
        from_leaf_times.write(path, now);
        to_leaf.write((bit<32>)(hdr.ethernet.leaf ++ hdr.ethernet.echoed_uplink),
                      hdr.ethernet.echoed_congestion);
    }

    action echo() {
        bit<8> uplink;
        bit<48> time;
        next_echoes.read(uplink, (bit<32>)peer);
        next_echoes.write((bit<32>)peer, (uplink + 1) & (UPLINKS - 1));
        from_leaf.read(hdr.ethernet.echoed_congestion, (bit<32>)(peer ++ uplink));
        from_leaf_times.read(time, (bit<32>)(peer ++ uplink));
        hdr.ethernet.echoed_uplink = uplink;
        if (now - time > AGING) {
            hdr.ethernet.echoed_congestion = 0;
        }
    }

    // Among equals it prefers the flow's last uplink, and then any.
    action choose(in bool was_used, inout bit<8> chosen) {
        bit<8> last = chosen;
        bit<8> first;
        random(first, 0, UPLINKS - 1);
        bit<8> least = 255;
        for (bit<8> step = 0; step < UPLINKS; step = step + 1) {
            bit<8> uplink = (first + step) & (UPLINKS - 1);
            bit<8> local;
            bit<8> remote;
            estimate_load(first_uplink + (bit<9>)uplink, 0, now, local);
            to_leaf.read(remote, (bit<32>)(peer ++ uplink));
            bit<8> congestion = local > remote ? local : remote;
            if (congestion < least || congestion == least && was_used && uplink == last) {
                least = congestion;
                chosen = uplink;
            }
        }
    }

    apply {
        mark_to_drop(standard);
        switch (routes.apply().action_run) {
            deliver: {
                learn();
            }
            cross: {
                bit<32> flow;
                bit<48> last_seen;
                hash(flow, HashAlgorithm.crc32, 32w0, { hdr.ip.src, hdr.ip.dst, hdr.ip.ports },
                     32w65536);
                flowlet_times.read(last_seen, flow);
                flowlet_times.write(flow, now);
                flowlet_uplinks.read(hdr.ethernet.uplink, flow);
                if (last_seen == 0 || now - last_seen > FLOWLET_GAP) {
                    choose(last_seen != 0, hdr.ethernet.uplink);
                    flowlet_uplinks.write(flow, hdr.ethernet.uplink);
                }
                echo();
                hdr.ethernet.congestion = 0;
                standard.egress_spec = first_uplink + (bit<9>)hdr.ethernet.uplink;
            }
        }
    }
}

control Mark(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    action mark(bit<32> scale) {
        levels_per_byte.write((bit<32>)standard.egress_port, scale);
        bit<8> level;
        estimate_load(standard.egress_port, standard.packet_length,
                      standard.egress_global_timestamp, level);
        if (level > hdr.ethernet.congestion) {
            hdr.ethernet.congestion = level;
        }
    }

    table links {
        key = { standard.egress_port: exact @name("port"); }
        actions = { mark; NoAction; }
        size = 512;
    }

    apply {
        links.apply();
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

V1Switch(Parse(), NoChecksum(), Balance(), Mark(), NoChecksum(), Emit()) main;
