// INT-MD (In-band Network Telemetry 2.1) and Telemetry Report 2.0, both from P4.org. Where fields
// of the specifications share a byte, they are often one here, as Tofino adds only to whole ones.

#ifndef INT_HEADERS_P4
#define INT_HEADERS_P4

#include <int_arch.p4>

// IANA has assigned none. These lie above the ports that Linux picks by itself.
const bit<16> UDP_PORT_INT = 61021;
const bit<16> UDP_PORT_REPORT = 61020;

const bit<8> INT_MD_BEFORE_L4 = 0x18;  // type 1, next protocol type 2
const bit<4> INT_VERSION = 2;
const bit<16> INT_DOMAIN = 0xFAB;  // ours, in which the DS flags are a signature of the way so far
const bit<8> INT_MD_WORDS = 3;
const bit<8> INT_UNCOUNTED_WORDS = 3;  // UDP and the shim, which the shim's length leaves out
const bit<16> INT_FIXED_BYTES = 24;

// A new UDP header, the shim and the INT-MD header, which come and go together.
header int_h {
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> udp_length;
    bit<16> udp_checksum;

    bit<8> kind;
    bit<8> words;  // from `version` to the end of the stack
    bit<8> reserved0;
    bit<8> proto;

    bit<4> version;
    bit<1> discard;
    bit<1> hops_exceeded;
    bit<1> mtu_exceeded;
    bit<9> reserved1;
    bit<8> hop_words;  // its top 3 bits are reserved too
    bit<8> remaining_hops;
    bit<16> instructions;
    bit<16> domain;
    bit<16> domain_instructions;
    bit<16> signature;
}

header word_h {
    bit<32> value;
}

header port_pair_h {
    bit<16> ingress_port;
    bit<16> egress_port;
}

header timestamp_h {
    bit<16> zero;
    bit<48> ticks;
}

header two_words_h {
    bit<64> value;
}

header four_words_h {
    bit<128> value;
}

// What this switch pushes, in the order of the instruction bitmap.
struct int_hop_t {
    word_h node;
    port_pair_h ports;
    word_h latency;
    word_h queue;
    timestamp_h arrival;
    timestamp_h departure;
#ifdef INT_PADS
    word_h unavailable1;
    two_words_h unavailable2;
    four_words_h unavailable4;
#endif
}

header int_stack_h {
    varbit<(INT_STACK_WORDS * 32)> earlier_hops;
}

// IPv4, UDP, the group header, and one individual report as far as its first metadata.
header report_h {
    bit<16> version_and_tos;
    bit<16> total_length;
    bit<32> id_and_flags;
    bit<16> ttl_and_proto;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;

    bit<16> src_port;
    bit<16> dst_port;
    bit<16> udp_length;
    bit<16> udp_checksum;

    bit<32> sequence;  // after 4 bits of version and 6 of hardware id
    bit<32> node;

    bit<8> types;
    bit<8> words;
    bit<8> metadata_words;
    bit<8> flags;
    bit<16> metadata_bits;
    bit<48> domain_fields;
    bit<16> ingress_port;
    bit<16> egress_port;
}

#define REPORT_CHECKSUM_FIELDS {                                                               \
    hdr.report.head.version_and_tos, hdr.report.head.total_length,                             \
    hdr.report.head.id_and_flags, hdr.report.head.ttl_and_proto, hdr.report.head.src,          \
    hdr.report.head.dst                                                                        \
}

header report_queueing_h {
    bit<32> latency;
    bit<32> queue;
}

header report_drop_h {
    bit<8> queue_id;
    bit<8> reason;
    bit<16> padding;
}

struct report_t {
    report_h head;
    report_queueing_h queueing;
    timestamp_h arrival;
    report_drop_h drop;
}

// What a switch is to a watched packet. To one that goes from host to host, it is the sink.
enum bit<8> IntRole {
    NONE = 0,
    SOURCE = 1,
    TRANSIT = 2,
    SINK = 3
}

// Ingress asks for a report of the packet as it came, and egress of the packet as it leaves.
enum bit<8> Report {
    NONE = 0,
    PATH = 1,
    DROP = 2,
    HOP = 3,
    QUEUE = 4,
    HOP_AND_QUEUE = 5
}

// What ingress tells egress, and what a packet's copy needs to become a report.
const bit<8> INT_NOTE = 1;
struct int_note_t {
    Report report;
    IntRole role;
    bit<8> drop_reason;
    bit<16> ingress_port;
    bit<16> egress_port;
    bit<32> latency;
    bit<32> queue;  // 8 bits of id, and 24 of depth
    bit<48> arrival;
}

#endif
