#ifndef PARSER_P4
#define PARSER_P4

#include <arch.p4>
#include "headers.p4"

parser FabricParser(packet_in packet, out headers_t hdr, inout metadata_t meta) {
    DECLARE_PARSER_CHECKSUM

    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            ETHERTYPE_IPV4: ipv4;
            ETHERTYPE_LOSS_TAG: loss_tag;
            ETHERTYPE_COMMAND: command;
            ETHERTYPE_ARP: arp;
            default: accept;
        }
    }

    state command {
        packet.extract(hdr.command);
        transition accept;
    }

    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }

    state loss_tag {
        // Tofino would split a label that it had to take this bit from.
        meta.tag_bank = packet.lookahead<bit<48>>()[5:5];
        packet.extract(hdr.loss_tag);
        transition ipv4;
    }

    state ipv4 {
        packet.extract(hdr.ipv4);
        PARSER_CHECKSUM_ADD(hdr.ipv4)
        transition select(hdr.ipv4.version, hdr.ipv4.ihl) {
            (4, 5): ipv4_payload;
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
            default: accept;
        }
    }

    state tcp {
        meta.syn = packet.lookahead<bit<112>>()[1:1];
        transition ports;
    }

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
