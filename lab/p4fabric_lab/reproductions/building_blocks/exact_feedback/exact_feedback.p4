// RCP (Dukkipati, 2007) and XCP (Katabi et al., SIGCOMM 2002) as their authors have them, for a
// switch with no limits. It divides, counts traffic as it arrives, and takes the flows' mean round
// trip as its interval. The gains are 0.4 and 0.226. RCP takes the flows to number C / R. XCP
// shuffles a tenth of the traffic, and stops giving feedback once an interval's is spent.

#include <core.p4>
#include <v1model.p4>

typedef bit<128> number_t;

const number_t CELL_BYTES = 80;
const number_t KBPS_NS_PER_BYTE = 8000000;
// With 16 bits after the point.
const number_t ALPHA = 65536 * 400 / 1000;
const number_t BETA = 65536 * 226 / 1000;
const number_t SHUFFLED = 65536 / 10;

header datagram_h {
    bit<240> before_dst;
    bit<32> dst;
    bit<16> src_port;
    bit<16> dst_port;
    bit<32> udp_rest;
}

header feedback_h {
    bit<32> allowed_kbps;
    bit<32> interval_ns;
    bit<32> rate_kbps;
    bit<32> span_ns;
    bit<32> rtt_ns;
}

struct headers_t {
    datagram_h datagram;
    feedback_h feedback;
}

struct metadata_t {
    number_t capacity_kbps;
    bool is_xcp;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.datagram);
        transition select(hdr.datagram.dst_port) {
            4793: feedback;
            default: accept;
        }
    }

    state feedback {
        packet.extract(hdr.feedback);
        transition accept;
    }
}

// A number for each port.
#define PER_PORT(name) register<number_t>(512) name##s;
#define LOAD(name) number_t name; name##s.read(name, port);
#define STORE(name, value) name##s.write(port, value);

PER_PORT(arrived)
PER_PORT(span)
PER_PORT(timed_span)
PER_PORT(weighted_rtt)
PER_PORT(least_queue)
PER_PORT(start)
PER_PORT(interval)
PER_PORT(rate)
PER_PORT(rise)
PER_PORT(fall)  // a share of a flow's rate, with 32 bits after the point
PER_PORT(rise_left)  // in kb/s * ns
PER_PORT(fall_left)

// Long division, as p4c has none. The remainder is kept above the quotient's 40 bits, in a register,
// or p4c would make one vast expression of it all.
register<number_t>(1) division;

#define STEP(i)                                                                                \
    division.read(work, 0);                                                                    \
    division.write(0, work >= unit << (i) ? work - (unit << (i)) + (128w1 << (i)) : work);
#define STEPS(i) STEP(i + 4) STEP(i + 3) STEP(i + 2) STEP(i + 1) STEP(i)

control Divide(in number_t dividend, in number_t divisor, out number_t quotient) {
    number_t unit;

    action divide() {
        number_t work;
        STEPS(35) STEPS(30) STEPS(25) STEPS(20) STEPS(15) STEPS(10) STEPS(5) STEPS(0)
        division.read(work, 0);
        quotient = (number_t)work[39:0];
    }

    apply {
        division.write(0, divisor << 40);
        division.read(unit, 0);
        division.write(0, dividend << 40);
        divide();
    }
}

control Arrive(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    action forward(bit<9> port, bit<32> capacity_kbps, bit<1> is_xcp) {
        standard.egress_spec = port;
        meta = { (number_t)capacity_kbps, (bool)is_xcp };
    }

    table routes {
        key = { hdr.datagram.dst: exact @name("dst"); }
        actions = { forward; NoAction; }
        size = 4096;
    }

    apply {
        mark_to_drop(standard);
        routes.apply();
        bit<32> port = (bit<32>)standard.egress_spec;
        LOAD(arrived)
        STORE(arrived, arrived + (number_t)standard.packet_length)
        if (hdr.feedback.isValid()) {
            number_t own_span = (number_t)hdr.feedback.span_ns;
            LOAD(span)
            STORE(span, span + own_span)
            if (hdr.feedback.rtt_ns != 0) {
                LOAD(timed_span)
                LOAD(weighted_rtt)
                STORE(timed_span, timed_span + own_span)
                STORE(weighted_rtt, weighted_rtt + own_span * (number_t)hdr.feedback.rtt_ns)
            }
        }
    }
}

// `more` and `less` are the change that the traffic should make, in kb/s * ns.
control XcpInterval(in bit<32> port, in number_t traffic, in number_t more, in number_t less) {
    Divide() per_flow;
    Divide() per_byte;

    apply {
        LOAD(span)
        number_t shuffled = (traffic * SHUFFLED >> 16) |-| (more + less);
        number_t rise;
        number_t fall;
        per_flow.apply(more + shuffled, span + 1, rise);
        per_byte.apply((less + shuffled) << 32, traffic + 1, fall);
        STORE(rise, rise)
        STORE(fall, fall)
        STORE(rise_left, more + shuffled)
        STORE(fall_left, less + shuffled)
    }
}

control XcpPacket(in bit<32> port, in feedback_h feedback, out number_t offer) {
    apply {
        LOAD(rise)
        LOAD(fall)
        LOAD(rise_left)
        LOAD(fall_left)
        number_t gain = rise_left == 0 ? 0 : rise;
        number_t loss = fall_left == 0 ? 0 : fall * (number_t)feedback.rate_kbps >> 32;
        offer = ((number_t)feedback.rate_kbps + gain) |-| loss;
        // A packet that an earlier port holds back uses up less of this one's rise.
        number_t unused = offer |-| (number_t)feedback.allowed_kbps;
        STORE(rise_left, rise_left |-| (gain |-| unused) * (number_t)feedback.span_ns)
        STORE(fall_left, fall_left |-| loss * (number_t)feedback.span_ns)
    }
}

control Depart(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    XcpInterval() xcp_interval;
    XcpPacket() xcp_packet;
    Divide() scale_rate;
    Divide() mean_rtt;

    number_t first_interval = 1;

    action begin_with(bit<32> interval_ns) {
        first_interval = (number_t)interval_ns;
    }

    table defaults {
        actions = { begin_with; NoAction; }
        size = 1;
    }

    apply {
        defaults.apply();
        bit<32> port = (bit<32>)standard.egress_port;
        number_t now = (number_t)standard.egress_global_timestamp;
        number_t queue = (number_t)standard.deq_qdepth * CELL_BYTES * KBPS_NS_PER_BYTE;
        number_t capacity = meta.capacity_kbps;
        LOAD(start)
        LOAD(interval)
        LOAD(rate)
        LOAD(least_queue)
        if (interval == 0) {
            interval = first_interval;
            rate = capacity;
        }
        if (now - start >= interval) {
            LOAD(arrived)
            LOAD(timed_span)
            LOAD(weighted_rtt)
            // A pause stands for as many intervals as it lasted. XCP carries nothing over them.
            number_t elapsed = now - start;
            if (meta.is_xcp && elapsed > 2 * interval) {
                elapsed = 2 * interval;
            }
            number_t traffic = arrived * KBPS_NS_PER_BYTE;
            number_t supply = capacity * elapsed * ALPHA >> 16;
            number_t demand = (traffic * ALPHA + least_queue * BETA) >> 16;
            if (meta.is_xcp) {
                xcp_interval.apply(port, traffic, supply |-| demand, demand |-| supply);
            } else {
                number_t whole = capacity * interval;
                scale_rate.apply(rate * ((whole + supply) |-| demand), whole, rate);
                rate = rate > capacity ? capacity : (rate < capacity >> 10 ? capacity >> 10 : rate);
            }
            if (timed_span != 0) {
                mean_rtt.apply(weighted_rtt, timed_span, interval);
            }
            STORE(start, now)
            STORE(arrived, 0)
            STORE(span, 0)
            STORE(timed_span, 0)
            STORE(weighted_rtt, 0)
            least_queue = queue;
        }
        STORE(interval, interval)
        STORE(rate, rate)
        STORE(least_queue, queue < least_queue ? queue : least_queue)
        if (hdr.feedback.isValid()) {
            number_t offer = rate;
            if (meta.is_xcp) {
                xcp_packet.apply(port, hdr.feedback, offer);
            }
            if (offer < (number_t)hdr.feedback.allowed_kbps) {
                hdr.feedback.allowed_kbps = (bit<32>)offer;
                hdr.feedback.interval_ns = (bit<32>)interval;
            }
        }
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

V1Switch(Parse(), NoChecksum(), Arrive(), Depart(), NoChecksum(), Emit()) main;
