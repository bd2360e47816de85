// Gives a building block one input for each packet from port 1 to port 2, and reports its answers.

#include <lib/arithmetic.p4>
#include <lib/cardinality.p4>
#include <lib/sketch.p4>

struct headers_t {
}

struct trial_t {
    bit<32> a;
    bit<32> b;
    bit<32> dividend;
    bit<32> answer;  // a count of keys, or a * b
    bit<32> quotient;  // dividend / b
}

struct metadata_t {
    trial_t trial;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        transition accept;
    }
}

control Try(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    SketchPlace() key_hash;
    Cardinality(1, 256) distinct;
    LogArithmetic(2048) multiply;
    LogArithmetic(2048) divide;
    register<bit<32>>(2) progress;

    bit<32> keys_per_window = 0;

    action count(bit<32> keys) {
        keys_per_window = keys;
    }

    action calculate(bit<32> most_factor, bit<32> most_dividend) {
        random(meta.trial.a, 1, most_factor);
        random(meta.trial.b, 1, most_factor);
        random(meta.trial.dividend, (most_dividend >> 1) + 1, most_dividend);
    }

    table mode {
        actions = { count; calculate; NoAction; }
        size = 1;
    }

    apply {
        standard.egress_spec = 2;
        mode.apply();
        bool reports = true;
        if (keys_per_window == 0) {
            multiply.apply(meta.trial.a, meta.trial.b, meta.trial.answer);
            divide.apply(meta.trial.dividend, meta.trial.b, meta.trial.quotient);
        } else {
            // Keys are consecutive, as addresses and ports tend to be.
            bit<32> item;
            bit<32> window;
            progress.read(item, 0);
            progress.read(window, 1);
            reports = item == (window + 1) * keys_per_window;
            window = reports ? window + 1 : window;
            progress.write(0, item + 1);
            progress.write(1, window);
            sketch_place_t place;
            key_hash.apply(item, 0, 0, 0, 0, 0xFFFF, place);
            distinct.apply(0, place.row0 & 255, place.row1, true, window << 6, reports,
                           meta.trial.answer);
        }
        if (reports) {
            digest(1, meta.trial);
        }
    }
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply { }
}

V1Switch(Parse(), NoChecksum(), Try(), NoEgress(), NoChecksum(), Emit()) main;
