// Rate limiters that keep their queues short (He's dissertation, UW-Madison, 2017, chapter 4).
//
// A tenant has a queue in its host's virtual switch, which the traffic manager holds to a rate.
// Each ACK that comes back is edited by that queue's present length: direct ECE marking sets a
// flag, and SPRING lowers the window. Unlike the paper's, SPRING's window does not grow unused.

#ifndef EDGE_LIMITERS_P4
#define EDGE_LIMITERS_P4

#include <traffic_manager.p4>
#include "../lib/arithmetic.p4"
#include "connections.p4"

enum bit<2> Limiter { PLAIN = 0, DEM = 1, SPRING = 2 }

struct tenant_t {
    bit<3> queue;  // 0 for none
    Limiter kind;
    bit<32> low_bytes;   // K, or K1
    bit<32> high_bytes;  // K2
    bit<32> per_low;     // 2^32 / K1
    bit<32> backlog_bytes;
    int<32> gradient;
}

const tenant_t NO_TENANT = { 0, Limiter.PLAIN, 0, 0, 0, 0, 0 };

// Where queues come after egress, ingress cannot read them, and works them out: this is when each
// will have sent all that it was given, in bytes at its rate with 32 bits after the point.
register<bit<96>>(8) limiter_sent;
register<bit<64>>(8) limiter_trends;  // the last length, then the gradient
register<bit<32>>(CONNECTIONS) spring_windows;

#define DRAINED(clock, drain) ((bit<96>)clock * (bit<96>)drain)

// The addresses and ports are those of the tenant's data, and `port` is where its queue is.
control FindTenant(in headers_t hdr, in bit<96> flow, in port_t port, in bit<48> clock,
                   out tenant_t tenant, out bit<64> drain_per_tick) {
    bit<8> proto = hdr.tcp.isValid() ? PROTO_TCP : hdr.ipv4.proto;  // which INT may have changed

    // `drain` is 0 where depths can be read, in units of `unit_bytes`.
    action limit(bit<3> queue, bit<2> kind, bit<32> low, bit<32> high, bit<32> per_low,
                 bit<32> gain, bit<16> unit_bytes, bit<64> drain, bit<32> burst_bytes) {
        bit<32> depth;
        bit<96> sent;
        bit<64> trend;
        traffic_manager_queue_depths.read(depth, (bit<32>)(port ++ 2w0 ++ queue));
        limiter_sent.read(sent, (bit<32>)queue);
        limiter_trends.read(trend, (bit<32>)queue);
        bit<32> backlog = drain == 0 ? depth * (bit<32>)unit_bytes
            : (sent |-| DRAINED(clock, drain))[63:32] |-| burst_bytes;
        int<64> change = (int<64>)(int<32>)(backlog - trend[63:32] - trend[31:0]);
        int<32> gradient = (int<32>)trend[31:0] + (int<32>)(change * (int<64>)(bit<64>)gain >> 16);
        limiter_trends.write((bit<32>)queue, backlog ++ (bit<32>)gradient);
        tenant = { queue, (Limiter)kind, low, high, per_low, backlog, gradient };
        drain_per_tick = drain;
    }

    table tenants {
        key = {
            flow[95:64]: ternary @name("src");
            flow[63:32]: ternary @name("dst");
            proto: ternary @name("proto");
            hdr.ports.isValid(): ternary @name("has_ports");
            flow[31:0]: ternary @name("ports");
        }
        actions = { limit; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        tenant = NO_TENANT;
        drain_per_tick = 0;
        tenants.apply();
    }
}

// The paper's algorithm 4, for an ACK of an open connection. Lowers `limit`, which is in bytes.
control Spring(in tenant_t tenant, in visit_t visit, in connection_t c, in bit<32> beta,
               in bit<8> least_segments, inout bit<32> limit) {
    LogArithmetic(1024) share;

    apply {
        bit<32> segment = (bit<32>)c.segment_bytes;
        bit<32> window;
        spring_windows.read(window, (bit<32>)visit.index);
        if (visit.opens) {
            window = INITIAL_SEGMENTS * segment;
        }
        if (visit.acked_bytes != 0) {
            bit<32> excess = 0;
            if (tenant.backlog_bytes > tenant.high_bytes) {
                share.apply(tenant.backlog_bytes - tenant.high_bytes, tenant.backlog_bytes, excess);
            } else if (tenant.backlog_bytes >= tenant.low_bytes && tenant.gradient > 0) {
                excess = SHARE_OF((bit<32>)tenant.gradient, tenant.per_low);
            } else if (MAY_GROW(window, visit)) {
                window = window + segment;
            }
            window = window - SHARE_OF(window, SHARE_OF(AT_MOST(excess, WHOLE), beta));
        }
        window = AT_LEAST(window, segment * (bit<32>)least_segments);
        spring_windows.write((bit<32>)visit.index, window);
        limit = AT_MOST(limit, window);
    }
}

// At the start of egress: what waits in the kernel's queue for this packet's tenant.
control LimiterBacklog(inout metadata_t meta, out bool overflows) {
    action measure(bit<32> burst_bytes, bit<32> depth_per_byte, bit<32> most_bytes) {
        bit<96> sent;
        limiter_sent.read(sent, (bit<32>)meta.queue_id[2:0]);
        bit<32> backlog = (sent |-| DRAINED(meta.clock, meta.edge.drain))[63:32] |-| burst_bytes;
        meta.queue_depth = meta.queue_depth + (SHARE_OF(backlog, depth_per_byte) >> 16);
        overflows = backlog >= most_bytes;
    }

    table queues {
        key = { meta.queue_id: exact @name("queue"); }
        actions = { measure; NoAction; }
        const default_action = NoAction;
        size = 8;
    }

    apply {
        overflows = false;
        queues.apply();
    }
}

// At its end, when the packet has the headers that it will leave with.
control LimiterCharge(in headers_t hdr, in metadata_t meta) {
    action charge() {
        bit<96> sent;
        bit<96> now = DRAINED(meta.clock, meta.edge.drain);
        bit<16> length = hdr.ipv4.total_length + FRAMING_BYTES(hdr);
        limiter_sent.read(sent, (bit<32>)meta.queue_id[2:0]);
        sent = now + (sent |-| now) + (bit<96>)(length ++ 32w0);
        limiter_sent.write((bit<32>)meta.queue_id[2:0], sent);
    }

    apply {
        charge();
    }
}

#endif
