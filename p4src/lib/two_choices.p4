// The power of two choices (Azar et al., STOC 1994): the less loaded of two random candidates is
// nearly as good as the least loaded of all. Draw two, look up their loads, and take the lesser.

#ifndef TWO_CHOICES_P4
#define TWO_CHOICES_P4

#include <random.p4>

// Each from 0 to `mask`, which is one less than a power of two. They may be the same.
control DrawTwo(in bit<8> mask, out bit<8> first, out bit<8> second) {
    RandomDraw() draw;

    apply {
        bit<16> drawn;
        draw.apply(drawn);
        first = drawn[7:0] & mask;
        second = drawn[15:8] & mask;
    }
}

control LessLoaded(in bit<8> first, in bit<32> first_load, in bit<8> second, in bit<32> second_load,
                   out bit<8> choice) {
    bit<32> excess;

    // Tofino compares wide values only with constants.
    action compare() {
        excess = first_load |-| second_load;
    }

    apply {
        compare();
        if (excess == 0) {
            choice = first;
        } else {
            choice = second;
        }
    }
}

#endif
