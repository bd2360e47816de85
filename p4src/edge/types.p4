// What the edge reads and writes of TCP.

#ifndef EDGE_TYPES_P4
#define EDGE_TYPES_P4

// What follows the ports. Between two edges, AC/DC borrows the three reserved bits.
header tcp_h {
    bit<32> sequence;
    bit<32> acknowledged;
    bit<4> words;
    bit<1> enforced;    // on a SYN, the edge has room for the connection; on data, it set ECT
    bit<2> tenant_ecn;  // what the host had in IPv4's field
    bit<2> ae_cwr;
    bit<1> ece;
    bit<1> urg;
    bit<1> ack;
    bit<1> psh;
    bit<1> rst;
    bit<1> syn;
    bit<1> fin;
    bit<16> window;
    bit<16> checksum;
    bit<16> urgent;
}

// Kind 254, 12 bytes long, and an experiment's number (RFC 6994). It is always the first option.
const bit<32> TCP_OPTION_MARKS = 0xFE0CACDC;
const bit<4> MARKS_WORDS = 3;

// The bytes that have reached the far edge, and those of them that had ECN's mark. Both wrap.
header marks_h {
    bit<32> option;
    bit<32> total_bytes;
    bit<32> marked_bytes;
}

typedef bit<14> connection_index_t;
const bit<32> CONNECTIONS = 16384;

// From ingress to egress.
struct edge_note_t {
    bool restores_ecn;
    bool counts_marks;
    connection_index_t index;
    bit<64> drain;  // of the tenant's queue, if P4 must work out its length
}

#endif
