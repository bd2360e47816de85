// Where a key falls in each row of a sketch. p4fabric/sketch.py does the same.

#ifndef SKETCH_P4
#define SKETCH_P4

#include <arch.p4>
#include "../headers.p4"

struct sketch_place_t {
    cell_index_t row0;
    cell_index_t row1;
    cell_index_t row2;
    cell_index_t row3;
    bit<32> spare;  // more bits of hash
}

// A CRC is linear, so keys in a regular pattern would pair up in every row and never peel, and a
// salt would change nothing. Two CRCs of the words in opposite orders give 64 bits; the carries
// of their sum and difference are not linear; a last CRC spreads those carries over every bit.
//
// The cells are those of an aligned region: `base`, with any of the bits in `mask` set.
control SketchPlace(in sketch_key_t key, in bit<32> salt, in cell_index_t base,
                    in cell_index_t mask, out sketch_place_t place) {
    Crc32OfFive() forward_crc;
    Crc32OfFive() backward_crc;
    Crc32OfOne() sum_crc;
    Crc32OfOne() difference_crc;

    bit<32> backward;
    bit<32> sum;
    bit<32> difference;

    // Tofino does one operation on a field in a stage, so each step is an action.
    action mix() {
        sum = place.spare + backward;
        difference = place.spare - backward;
    }

    action narrow() {
        place.row0 = place.row0 & mask;
        place.row1 = place.row1 & mask;
        place.row2 = place.row2 & mask;
        place.row3 = place.row3 & mask;
    }

    action move() {
        place.row0 = place.row0 | base;
        place.row1 = place.row1 | base;
        place.row2 = place.row2 | base;
        place.row3 = place.row3 | base;
    }

    apply {
        forward_crc.apply(salt, key.src, key.dst, key.ports, key.label, place.spare);
        backward_crc.apply(salt, key.label, key.ports, key.dst, key.src, backward);
        mix();
        sum_crc.apply(sum, place.row0, place.row1);
        difference_crc.apply(difference, place.row2, place.row3);
        narrow();
        move();
    }
}

#endif
