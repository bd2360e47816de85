#ifndef PARSER_P4
#define PARSER_P4

#include <arch.p4>
#include "headers.p4"

// Were `hdr` only `out`, p4c would have every packet invalidate every header again.
parser FabricParser(packet_in packet, inout headers_t hdr, inout metadata_t meta) {
    DECLARE_PARSER_CHECKSUM

    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            ETHERTYPE_IPV4: ipv4;
#ifdef WITH_LOSS_RADAR
            ETHERTYPE_LOSS_TAG: loss_tag;
#endif
            ETHERTYPE_COMMAND: command;
            ETHERTYPE_ARP: arp;
            default: accept;
        }
    }

    state command {
        packet.extract(hdr.command);
#ifdef WITH_SUNDIAL
        transition select((bit<8>)hdr.command.op) {
            (bit<8>)Op.CLOCK_COMMIT: clock_commit;
            (bit<8>)Op.SYNC &&& 0xF8: sundial;
            default: accept;
        }
    }

    state clock_commit {
        packet.extract(hdr.sundial);
        packet.extract(hdr.clock_state);
        transition accept;
    }

    state sundial {
        packet.extract(hdr.sundial);
#endif
        transition accept;
    }

    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }

#ifdef WITH_LOSS_RADAR
    state loss_tag {
        // Tofino would split a label that it had to take this bit from.
        meta.tag_bank = packet.lookahead<bit<48>>()[5:5];
        packet.extract(hdr.loss_tag);
        transition ipv4;
    }
#endif

    state ipv4 {
        packet.extract(hdr.ipv4);
        PARSER_CHECKSUM_ADD(hdr.ipv4)
        transition select(hdr.ipv4.version, hdr.ipv4.ihl) {
#ifdef WITH_INT
            (4, 5): ipv4_plain;
#else
            (4, 5): ipv4_payload;
#endif
            (4, 6 &&& 14): ipv4_options;
            (4, 8 &&& 8): ipv4_options;
            default: malformed;
        }
    }

    state ipv4_options {
        packet.extract(hdr.ipv4_options, ((bit<32>)hdr.ipv4.ihl - 5) * 32);
        PARSER_CHECKSUM_ADD(hdr.ipv4_options)
        transition ipv4_payload;
    }

    // Only a first fragment has ports, and only a whole datagram can grow by a stamp.
    state ipv4_payload {
        PARSER_CHECKSUM_VERIFY(meta.bad_checksum)
        transition select(hdr.ipv4.more_fragments, hdr.ipv4.fragment_offset, hdr.ipv4.proto) {
            (0, 0, PROTO_UDP): udp;
            (1, 0, PROTO_UDP): ports;
            (_, 0, PROTO_TCP): tcp;
#ifdef WITH_PROBING
            (0, 0, PROTO_IP_IN_IP): tunnel;
#endif
            default: accept;
        }
    }

#ifdef WITH_PROBING
    state tunnel {
        transition select(hdr.ipv4.ihl, hdr.ipv4.total_length) {
            (5, TUNNELLED_PROBE_BYTES): tunnelled_probe;
            default: accept;
        }
    }

    state tunnelled_probe {
        packet.extract(hdr.inner_ipv4);
        packet.extract(hdr.inner_ports);
        transition accept;
    }
#endif

    state tcp {
#ifdef WITH_BLINK
        bit<112> head = packet.lookahead<bit<112>>();
        meta.segment = { head[79:48], head[15:12], head[7:0] };
#endif
#if defined(WITH_LOSS_RADAR) || defined(WITH_PRESTO)
        meta.syn = packet.lookahead<bit<112>>()[1:1];
#endif
#ifdef WITH_ATTACKS
        meta.tcp_flags = packet.lookahead<bit<112>>()[7:0];
#endif
#ifdef WITH_EDGE
        transition select(hdr.ipv4.more_fragments, packet.lookahead<bit<104>>()[7:4]) {
            (1, _): ports;
            (_, 0 &&& 12): ports;
            (_, 4): ports;
            default: whole_tcp;
        }
#else
        transition ports;
#endif
    }

#ifdef WITH_EDGE
    state whole_tcp {
        meta.ports = packet.lookahead<bit<32>>();
        packet.extract(hdr.ports);
        packet.extract(hdr.tcp);
        transition select(hdr.tcp.syn, hdr.tcp.words) {
            (1, _): syn_options;
            (0, 8 &&& 8): tcp_options;
            default: accept;
        }
    }

    state tcp_options {
        transition select(packet.lookahead<bit<32>>()) {
            TCP_OPTION_MARKS: marks;
            default: accept;
        }
    }

    state marks {
        packet.extract(hdr.marks);
        transition accept;
    }

    state syn_options {
        transition select(hdr.tcp.words) {
            6: syn_32; 7: syn_64; 8: syn_96; 9: syn_128; 10: syn_160;
            11: syn_192; 12: syn_224; 13: syn_256;
            default: accept;
        }
    }

    // They are only read, so they stay in the payload. A look ahead has a fixed width.
#define SYN_OPTIONS(bits) state syn_##bits {                                                   \
        bit<bits> options = packet.lookahead<bit<bits>>();                                     \
        meta.syn_options[255:256 - bits] = options;                                            \
        transition accept;                                                                     \
    }
    SYN_OPTIONS(32) SYN_OPTIONS(64) SYN_OPTIONS(96) SYN_OPTIONS(128) SYN_OPTIONS(160)
    SYN_OPTIONS(192) SYN_OPTIONS(224) SYN_OPTIONS(256)
#endif

#ifdef WITH_INT
    // No way leads through both options and a stack, so Tofino can hold them in the same place.
    state ipv4_plain {
        transition select(hdr.ipv4.more_fragments, hdr.ipv4.fragment_offset, hdr.ipv4.proto) {
            (0, 0, PROTO_UDP): udp_or_int;
            default: ipv4_payload;
        }
    }

    state udp_or_int {
        PARSER_CHECKSUM_VERIFY(meta.bad_checksum)
        transition select(packet.lookahead<ports_h>().dst) {
            UDP_PORT_INT: int_port;
            default: udp;
        }
    }

    // A datagram that has a checksum, or fewer than 32 bytes, is a host's own.
    state int_port {
        bit<32> rest = packet.lookahead<bit<64>>()[31:0];
        transition select(rest[31:16], rest[15:0]) {
            (0 &&& 0xFFE0, _): udp;
            (_, 0): int_shim;
            default: udp;
        }
    }

    state int_shim {
        bit<40> shim = packet.lookahead<bit<104>>()[39:0];
        transition select(shim[39:34], shim[7:4]) {
            (INT_MD_BEFORE_L4[7:2], INT_VERSION): int_md;
            default: udp;
        }
    }

    state int_md {
        packet.extract(hdr.int_md);
        packet.extract(hdr.int_stack, (bit<32>)(hdr.int_md.words - INT_MD_WORDS) * 32);
        transition select(hdr.int_md.proto) {
            PROTO_UDP: udp;
            PROTO_TCP: tcp;
            default: malformed;
        }
    }
#endif

    state ports {
        meta.ports = packet.lookahead<bit<32>>();
        packet.extract(hdr.ports);
        transition accept;
    }

    state udp {
        meta.ports = packet.lookahead<bit<32>>();
        packet.extract(hdr.ports);
        transition select(hdr.ports.dst) {
            UDP_PORT_HPCC: hpcc_port;
#ifdef HAS_FEEDBACK
            UDP_PORT_FEEDBACK: feedback_port;
#endif
            default: accept;
        }
    }

    // A stamp would spoil a UDP checksum, so a datagram that has one is someone else's.
    state hpcc_port {
        packet.extract(hdr.udp);
        transition select(hdr.udp.length, hdr.udp.checksum) {
            (8 &&& 0xFFFE, _): accept;  // too short for the header
            (_, 0): hpcc;
            default: accept;
        }
    }

    state hpcc {
        packet.extract(hdr.hpcc);
        transition accept;
    }

#ifdef HAS_FEEDBACK
    state feedback_port {
        packet.extract(hdr.udp);
        transition select(hdr.udp.length, hdr.udp.checksum) {
            (0 &&& 0xFFE0, _): accept;  // too short for the header and what it comes before
            (_, 0): feedback;
            default: accept;
        }
    }

    state feedback {
        packet.extract(hdr.feedback);
        transition accept;
    }
#endif

    state malformed {
        meta.malformed = true;
        transition accept;
    }
}

// What the IPv4 checksum covers.
#define IPV4_CHECKSUM_FIELDS {                                                                 \
    hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.dscp, hdr.ipv4.ecn, hdr.ipv4.total_length,        \
    hdr.ipv4.id, hdr.ipv4.flags, hdr.ipv4.more_fragments, hdr.ipv4.fragment_offset,            \
    hdr.ipv4.ttl, hdr.ipv4.proto, hdr.ipv4.src, hdr.ipv4.dst, hdr.ipv4_options.bytes           \
}

#endif
