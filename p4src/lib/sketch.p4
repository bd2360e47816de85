// Where a key falls in each row of a sketch. p4fabric/sketch.py does the same.

#ifndef SKETCH_P4
#define SKETCH_P4

#include <arch.p4>
#include "types.p4"

// A CRC is linear, so keys in a regular pattern would pair up in every row and never peel, and a
// salt would change nothing. Two CRCs of the words in opposite orders give 64 bits; the carries
// of their sum and difference are not linear; a last CRC spreads those carries over every bit.
//
// Each row's place is an offset into an aligned region, and has only the bits of `mask`.
control SketchPlace(in bit<32> src, in bit<32> dst, in bit<32> ports, in bit<32> label,
                    in bit<32> salt, in cell_index_t mask, out sketch_place_t place) {
    Crc32OfFive() forward_crc;
    Crc32OfFive() backward_crc;
    Crc32OfOne() sum_crc;
    Crc32OfOne() difference_crc;

    bit<32> backward;
    bit<32> sum;
    bit<32> difference;

    action mix() {
        sum = place.spare + backward;
        difference = place.spare - backward;
    }

    apply {
        forward_crc.apply(salt, src, dst, ports, label, place.spare);
        backward_crc.apply(salt, label, ports, dst, src, backward);
        mix();
        sum_crc.apply(sum, mask, place.row0, place.row1);
        difference_crc.apply(difference, mask, place.row2, place.row3);
    }
}

#endif
