// The TCP connections of a switch's own hosts. Each end of one has a cell of its own.
//
// A connection may take either of two cells. One that finds both in use, or whose handshake was
// not seen, never opens here, and so is left alone. Only ingress, which is one thread on BMv2,
// touches these registers.

#ifndef EDGE_CONNECTIONS_P4
#define EDGE_CONNECTIONS_P4

#include "segments.p4"

enum bit<32> EdgeEvent {
    OPENED = 0,
    COLLIDED = 1,
    MISSED_HANDSHAKE = 2,
    UNTRACKED_PACKET = 3,
    WINDOW_LOWERED = 4,
    ECE_SET = 5
}

counter(6, CounterType.packets) edge_events;

// The host's address, its peer's and their ports. Then when the cell is free for another.
register<bit<144>>(CONNECTIONS) edge_owners;
register<bit<96>>(CONNECTIONS) edge_connections;

struct connection_t {
    bit<32> unacked;  // snd_una, of the host
    bit<32> next;     // snd_nxt
    bit<16> segment_bytes;
    bit<4> peer_scale;
    bit<1> host_scales;
    bit<1> host_offered;
    bit<1> peer_offered;
    bit<1> peer_enforces;  // its edge has a cell too
    bit<1> is_open;        // both offers have passed, and then an ACK for the host
    bit<1> is_closing;
}

// A packet's visit to its connection.
struct visit_t {
    bool has_cell;
    bool opens;
    connection_index_t index;
    bit<96> key;
    bit<32> acked_bytes;  // that no earlier ACK covered
    bit<32> used_bytes;   // the most that the host can have had in flight
}

struct table_plan_t {
    bit<13> mask;
    bit<48> idle_ticks;
    bit<48> linger_ticks;  // once it is closing, or if it is not followed
}

control FindConnection(in tcp_h tcp, in offer_t offer, in bit<48> clock, in table_plan_t plan,
                       inout visit_t visit, out connection_t c)(bool is_from_host) {
    bit<144> first;
    bit<144> second;
    connection_index_t other;

    // The sum makes the second hash independent of the first, which is linear.
    action read_owners() {
        bit<32> crc;
        hash(crc, HashAlgorithm.crc32, 32w0, { visit.key }, 33w0x100000000);
        visit.index = 1w0 ++ (crc[12:0] & plan.mask);
        hash(crc, HashAlgorithm.crc32, 32w0, { crc + visit.key[31:0] }, 33w0x100000000);
        other = 1w1 ++ (crc[28:16] & plan.mask);
        edge_owners.read(first, (bit<32>)visit.index);
        edge_owners.read(second, (bit<32>)other);
    }

    action load(in bit<96> cell) {
        c = { cell[95:64], cell[63:32], cell[31:16], cell[15:12], cell[5:5], cell[4:4], cell[3:3],
              cell[2:2], cell[1:1], cell[0:0] };
    }

    apply {
        bit<96> cell = 0;
        bool begins = tcp.syn == 1 && tcp.ack == 0;
        read_owners();
        bool is_known = first[143:48] == visit.key || second[143:48] == visit.key;
        if (is_known ? first[143:48] != visit.key : first[47:0] > clock) {
            visit.index = other;
            first = second;
        }
        visit.has_cell = is_known || first[47:0] <= clock;
        if (is_known && !begins) {
            edge_connections.read(cell, (bit<32>)visit.index);
        }
        load(cell);

        if (begins ? !visit.has_cell : visit.has_cell && !is_known) {
            edge_events.count((bit<32>)(begins ? EdgeEvent.COLLIDED : EdgeEvent.MISSED_HANDSHAKE));
        }
        c.is_closing = c.is_closing | tcp.fin | tcp.rst;
        bit<1> may_offer = is_from_host ? c.peer_offered & ~c.host_offered
                                        : c.host_offered & ~c.peer_offered;
        if (visit.has_cell && tcp.syn == 1 && offer.is_read && (begins || may_offer == 1)) {
            if (begins || offer.segment_bytes < c.segment_bytes) {
                c.segment_bytes = offer.segment_bytes;
            }
            if (is_from_host) {
                c.host_offered = 1;
                c.host_scales = (bit<1>)(offer.scale != NO_SCALE);
                c.unacked = tcp.sequence + 1;
                c.next = c.unacked;
            } else {
                c.peer_offered = 1;
                c.peer_scale = offer.scale;
                c.peer_enforces = tcp.enforced;
            }
        }
        if (tcp.syn == 0 && c.host_offered & c.peer_offered == 0) {
            edge_events.count((bit<32>)EdgeEvent.UNTRACKED_PACKET);
        }
    }
}

// For an ACK on its way to the host. `unseen_bytes` fit between the two.
control TakeAck(in tcp_h tcp, in bit<32> unseen_bytes, inout visit_t visit, inout connection_t c) {
    apply {
        if (c.host_offered & c.peer_offered & ~c.is_open == 1) {
            c.is_open = 1;
            visit.opens = true;
            if (c.host_scales == 0 || c.peer_scale == NO_SCALE) {
                c.peer_scale = 0;
            }
            edge_events.count((bit<32>)EdgeEvent.OPENED);
        }
        visit.used_bytes = c.next - c.unacked |+| unseen_bytes;
        if (tcp.acknowledged - c.unacked <= c.next - c.unacked) {
            visit.acked_bytes = tcp.acknowledged - c.unacked;
            c.unacked = tcp.acknowledged;
        }
    }
}

control KeepConnection(in bit<48> clock, in table_plan_t plan, in visit_t visit,
                       in connection_t c) {
    action store() {
        bit<48> ticks = c.is_open & ~c.is_closing == 1 ? plan.idle_ticks : plan.linger_ticks;
        edge_owners.write((bit<32>)visit.index, visit.key ++ (clock + ticks));
        edge_connections.write(
            (bit<32>)visit.index,
            c.unacked ++ c.next ++ c.segment_bytes ++ c.peer_scale ++ 6w0 ++ c.host_scales
                ++ c.host_offered ++ c.peer_offered ++ c.peer_enforces ++ c.is_open
                ++ c.is_closing);
    }

    apply {
        if (visit.has_cell) {
            store();
        }
    }
}

const bit<32> INITIAL_SEGMENTS = 10;  // RFC 6928
const bit<32> MOST_WINDOW_BYTES = 1 << 30;
const bit<32> WHOLE = 1 << 16;  // as a share

// A window that is left half unused does not grow (RFC 7661).
#define MAY_GROW(window, visit) (window >> 1 <= visit.used_bytes && window < MOST_WINDOW_BYTES)
#define SHARE_OF(amount, share) (bit<32>)((bit<64>)(amount) * (bit<64>)(share) >> 16)
#define AT_LEAST(a, b) ((a) < (b) ? (b) : (a))
#define AT_MOST(a, b) ((a) > (b) ? (b) : (a))

#endif
