// Reads a SYN's options, and keeps a segment's checksum right.

#ifndef EDGE_SEGMENTS_P4
#define EDGE_SEGMENTS_P4

#include "../headers.p4"

const bit<4> NO_SCALE = 15;
const bit<8> OPTION_MD5 = 19;
const bit<8> OPTION_AO = 29;

// Of a host's own segment, which has no INT headers.
#define TCP_PAYLOAD_BYTES(hdr) (bit<32>)( \
    hdr.ipv4.total_length |-| ((bit<16>)hdr.ipv4.ihl + (bit<16>)hdr.tcp.words << 2))
// In sequence space, which wraps.
#define IS_BEYOND(a, b) ((b) - (a) >> 31 == 1)

struct offer_t {
    bool is_read;  // to its end
    bit<4> scale;
    bit<16> segment_bytes;
}

// Common stacks send at most nine options, no-operations included, in at most 32 bytes.
control ReadOffer(in bit<4> words, in bit<256> options, out offer_t offer) {
    bit<256> rest = options;

    action next_option() {
        bit<8> kind = rest[255:248];
        bit<8> length = kind < 2 ? kind : (rest[247:240] & 0x3F);
        if (rest[255:240] == 0x0204) {
            offer.segment_bytes = rest[239:224];
        } else if (rest[255:240] == 0x0303) {
            offer.scale = rest[239:232] > 14 ? 14 : rest[235:232];  // RFC 7323, 2.3
        } else if (kind == OPTION_MD5 || kind == OPTION_AO) {
            length = 0;  // never read to the end, as an edit would spoil the signature
        }
        rest = rest << length * 4 << length * 4;  // a shift's amount has only 8 bits
    }

    apply {
        offer = { false, NO_SCALE, 536 };
        next_option(); next_option(); next_option(); next_option(); next_option();
        next_option(); next_option(); next_option(); next_option(); next_option();
        offer.is_read = words <= 13 && rest[255:248] == 0 && offer.segment_bytes != 0;
    }
}

// Of all that the edge changes under TCP's checksum, the pseudo-header's length included.
control EditableSum(in headers_t hdr, out bit<16> sum) {
    action add() {
        tcp_h tcp = hdr.tcp;
        bit<16> flags = tcp.words ++ tcp.enforced ++ tcp.tenant_ecn ++ 2w0 ++ tcp.ece ++ 6w0;
        bit<64> total = (bit<64>)flags + (bit<64>)tcp.window + (bit<64>)hdr.ipv4.total_length;
        if (hdr.marks.isValid()) {
            total = total + (bit<64>)hdr.marks.option + (bit<64>)hdr.marks.total_bytes
                + (bit<64>)hdr.marks.marked_bytes;
        }
        total = (total >> 32) + (total >> 16 & 0xFFFF) + (total & 0xFFFF);
        total = (total >> 16) + (total & 0xFFFF);
        sum = total[31:16] + total[15:0];
    }

    apply {
        add();
    }
}

// RFC 1624's equation 3. A checksum that was wrong stays wrong.
control MendChecksum(inout headers_t hdr, in bit<16> sum_before) {
    EditableSum() editable;

    apply {
        bit<16> sum;
        editable.apply(hdr, sum);
        bit<32> total = (bit<32>)~hdr.tcp.checksum + (bit<32>)~sum_before + (bit<32>)sum;
        total = (total >> 16) + (total & 0xFFFF);
        if (sum != sum_before) {
            hdr.tcp.checksum = ~(total[31:16] + total[15:0]);
        }
    }
}

#endif
