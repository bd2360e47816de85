// The INT headers of a packet: adding them, pushing a hop on their stack, and removing them.

#ifndef INT_STACK_P4
#define INT_STACK_P4

#include <arch.p4>
#include "../headers.p4"

const bit<16> IPV4_BYTES = 20;

// In an action, or Tofino's compiler folds this into the sum that follows, and fails.
control WordsToBytes(in bit<8> words, out bit<16> bytes) {
    action convert() {
        REPACK(bytes, 6w0 ++ words ++ 2w0);
    }

    apply {
        convert();
    }
}

// `room` is how many bytes the packet may still grow by.
control IntSource(inout headers_t hdr, inout bit<16> room) {
    DropCounter(1) too_long;

    action begin(bit<16> instructions, bit<8> hop_words, bit<8> max_hops) {
        hdr.int_md = {
            hdr.ports.src ^ hdr.ports.dst, UDP_PORT_INT, 0, 0,
            INT_MD_BEFORE_L4, INT_MD_WORDS, 0, hdr.ipv4.proto,
            INT_VERSION, 0, 0, 0, 0, hop_words, max_hops, instructions, INT_DOMAIN, 0, 0
        };
        hdr.ipv4.proto = PROTO_UDP;
        hdr.ipv4.total_length = hdr.ipv4.total_length + INT_FIXED_BYTES;
        room = room - INT_FIXED_BYTES;
    }

    table request {
        actions = { begin; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    apply {
        // In two parts, as Tofino cannot tell which of two 16-bit values is greater.
        if (room[15:5] != 0 || room[4:0] >= (bit<5>)INT_FIXED_BYTES) {
            request.apply();
        } else {
            too_long.apply(0);
        }
    }
}

// The words that the first six instructions ask for, of which the last two are timestamps.
#define BIT(n, i) (((n) >> (i)) & 1)
#define ASKED(n) \
    (n): ask(BIT(n, 5) + BIT(n, 4) + BIT(n, 3) + BIT(n, 2) + 2 * (BIT(n, 1) + BIT(n, 0)));
#define ASKED_4(n) ASKED(n) ASKED(n + 1) ASKED(n + 2) ASKED(n + 3)
#define ASKED_16(n) ASKED_4(n) ASKED_4(n + 4) ASKED_4(n + 8) ASKED_4(n + 12)

// It obeys the packet's instructions, whoever its source was. What the later ones ask for is not
// available, and is given as ones. A hop that would need more such words than the switch has
// room for adds nothing.
control IntTransit(inout headers_t hdr, in metadata_t meta, in bit<32> node, in bit<16> room) {
    WordsToBytes() to_bytes;

    bit<8> known_words = 0;
    bit<8> hop_words;
    bit<8> unknown_words;
    bit<8> words;
    bit<16> hop_bytes;
    bit<16> lack;

    // Each action is a stage of Tofino's.
    action measure_hop() {
        hop_words = hdr.int_md.hop_words & 0x1F;
    }

    action measure_stack() {
        unknown_words = hop_words - known_words;
        words = hdr.int_md.words + hop_words;
    }

    action measure_room() {
        lack = hop_bytes |-| room;
    }

    action ask(bit<8> count) {
        known_words = count;
    }

    table sizes {
        key = { hdr.int_md.instructions[15:10]: exact @name("instructions"); }
        actions = { ask; }
        const entries = { ASKED_16(0) ASKED_16(16) ASKED_16(32) ASKED_16(48) }
    }

    apply {
        sizes.apply();
        measure_hop();
        measure_stack();
        to_bytes.apply(3w0 ++ hdr.int_md.hop_words[4:0], hop_bytes);
        measure_room();

        if (hdr.int_md.remaining_hops == 0) {
            hdr.int_md.hops_exceeded = 1;
        } else if (lack != 0 || words > INT_MD_WORDS + INT_STACK_WORDS) {
            hdr.int_md.mtu_exceeded = 1;
        } else if ((unknown_words & ~INT_PAD_WORDS) == 0) {
            hdr.int_md.remaining_hops = hdr.int_md.remaining_hops - 1;
            hdr.int_md.words = words;
            hdr.ipv4.total_length = hdr.ipv4.total_length + hop_bytes;
            if (hdr.int_md.instructions[15:15] == 1) {
                hdr.int_hop.node = { node };
            }
            if (hdr.int_md.instructions[14:14] == 1) {
                hdr.int_hop.ports = { meta.int_note.ingress_port, meta.int_note.egress_port };
            }
            if (hdr.int_md.instructions[13:13] == 1) {
                hdr.int_hop.latency = { meta.int_note.latency };
            }
            if (hdr.int_md.instructions[12:12] == 1) {
                hdr.int_hop.queue = { meta.int_note.queue };
            }
            if (hdr.int_md.instructions[11:11] == 1) {
                hdr.int_hop.arrival = { 0, meta.int_note.arrival };
            }
            if (hdr.int_md.instructions[10:10] == 1) {
                hdr.int_hop.departure = { 0, FABRIC_CLOCK };
            }
#ifdef INT_PADS
            if (unknown_words[0:0] == 1) {
                hdr.int_hop.unavailable1 = { ~32w0 };
            }
            if (unknown_words[1:1] == 1) {
                hdr.int_hop.unavailable2 = { ~64w0 };
            }
            if (unknown_words[2:2] == 1) {
                hdr.int_hop.unavailable4 = { ~128w0 };
            }
#endif
        }
    }
}

// Leaves the host's own packet, whose TCP or UDP checksum so holds again.
control IntRemove(inout headers_t hdr) {
    WordsToBytes() to_bytes;

    action subtract_uncounted() {
        hdr.ipv4.total_length = hdr.ipv4.total_length - 4 * (bit<16>)INT_UNCOUNTED_WORDS;
    }

    apply {
        bit<16> counted_bytes;
        to_bytes.apply(hdr.int_md.words, counted_bytes);
        subtract_uncounted();
        hdr.ipv4.total_length = hdr.ipv4.total_length - counted_bytes;
        hdr.ipv4.proto = hdr.int_md.proto;
        hdr.int_md.setInvalid();
        hdr.int_stack.setInvalid();
        hdr.int_hop.node.setInvalid();
        hdr.int_hop.ports.setInvalid();
        hdr.int_hop.latency.setInvalid();
        hdr.int_hop.queue.setInvalid();
        hdr.int_hop.arrival.setInvalid();
        hdr.int_hop.departure.setInvalid();
#ifdef INT_PADS
        hdr.int_hop.unavailable1.setInvalid();
        hdr.int_hop.unavailable2.setInvalid();
        hdr.int_hop.unavailable4.setInvalid();
#endif
    }
}

// Last of all, as HPCC's stamp lengthens the datagram too.
control IntSeal(inout headers_t hdr) {
    apply {
        if (hdr.int_md.isValid()) {
            hdr.int_md.udp_length = hdr.ipv4.total_length - IPV4_BYTES;
        }
    }
}

#endif
