// The language and the hashes. `op` picks a computation on `a` and `b`, and `result` is its answer.
// After the request come `count` items, then a varbit of `option_bytes`, then the payload.

#include <core.p4>
#include <v1model.p4>

header request_h {
    bit<8> op;
    bit<4> count;
    bit<4> option_bytes;
    bit<72> a;
    bit<72> b;
    bit<72> result;
}

header item_h {
    bit<3> high;
    bit<13> low;
}

header option_h {
    varbit<64> bytes;
}

struct headers_t {
    request_h request;
    item_h[3] items;
    option_h option;
}

struct metadata_t {
    bit<4> left;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.request);
        meta.left = hdr.request.count;
        transition more;
    }

    state more {
        transition select(meta.left) {
            0: option;
            default: item;
        }
    }

    state item {
        packet.extract(hdr.items.next);
        meta.left = meta.left - 1;
        transition more;
    }

    state option {
        packet.extract(hdr.option, (bit<32>)hdr.request.option_bytes * 8);
        transition accept;
    }
}

control Nothing(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    register<bit<72>>(4) cells;

    apply {
        bit<72> a = hdr.request.a;
        bit<72> b = hdr.request.b;
        bit<72> r = 0;
        standard.egress_spec = 2;
        switch (hdr.request.op) {
            1: { r = a + b; }
            2: { r = a - b; }
            3: { r = a * b; }
            4: { r = a |+| b; }
            5: { r = a |-| b; }
            6: { r = a << b[7:0]; }
            7: { r = a >> b[7:0]; }
            8: { r = (bit<72>)((int<72>)a >> b[7:0]); }
            9: { r = (int<72>)a < (int<72>)b ? 72w1 : 0; }
            10: { r = a < b ? 72w1 : 0; }
            11: { r = (bit<72>)((int<72>)a |+| (int<72>)b); }
            12: { r = ~a & -b; }
            13: { r = a[40:3] ++ b[33:0]; }
            14: { r = (bit<72>)(int<72>)(int<5>)a[4:0]; }
            26: { hash(r, HashAlgorithm.crc16, 16w1000, { a }, b[31:0]); }
            30: { cells.write(a[31:0], b); }
            31: { cells.read(r, a[31:0]); }
            32: { random(r, a, b); }
            40: { hdr.items.push_front(1); hdr.items[0] = { 5, 7 }; }
            41: { hdr.items.pop_front(2); }
            42: { hdr.items[a[7:0]].low = 0x1FFF; }
            43: { r = standard.parser_error == error.PacketTooShort ? 72w1 : 0; }
            44: { r = standard.parser_error == error.StackOutOfBounds ? 72w1 : 0; }
            45: { r = standard.parser_error == error.HeaderTooShort ? 72w1 : 0; }
        }
        hdr.request.result = r;
    }
}

control egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

// In a checksum, unlike a call to hash(), p4c passes the fields themselves and not copies.
#define HASH(code, algorithm, fields) \
    update_checksum(hdr.request.op == code, fields, hdr.request.result, HashAlgorithm.algorithm)
#define WHOLE_BYTES \
    { hdr.request.a, hdr.items[0].high, hdr.items[0].low, hdr.option.bytes, hdr.request.op }
#define RAGGED { hdr.request.count, hdr.items[0].low, hdr.items[1].high, hdr.request.op }

control Hashes(inout headers_t hdr, inout metadata_t meta) {
    apply {
        HASH(20, crc32, WHOLE_BYTES);
        HASH(21, crc16, WHOLE_BYTES);
        HASH(22, csum16, WHOLE_BYTES);
        HASH(23, xor16, WHOLE_BYTES);
        HASH(24, identity, RAGGED);
        HASH(25, crc32, RAGGED);
    }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), Nothing(), ingress(), egress(), Hashes(), Emit()) main;
