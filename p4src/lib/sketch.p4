// Where a key falls in each row of a sketch. p4fabric/sketch/hashing.py does the same.

#ifndef SKETCH_P4
#define SKETCH_P4

#include <arch.p4>
#include "../headers.p4"

struct sketch_hash_t {
    bit<32> rows01;  // 16 bits for each row
    bit<32> rows23;
    bit<32> spare;
}

// A CRC is linear, so keys in a regular pattern would pair up in every row and never peel, and a
// salt would change nothing. Two CRCs of the words in opposite orders give 64 bits; the carries
// of their sum and difference are not linear; a last CRC spreads those carries over every bit.
control SketchHash(in sketch_key_t key, in bit<32> salt, out sketch_hash_t result) {
    Crc32OfFive() forward_crc;
    Crc32OfFive() backward_crc;
    Crc32OfOne() sum_crc;
    Crc32OfOne() difference_crc;

    apply {
        bit<32> backward;
        forward_crc.apply(salt, key.src, key.dst, key.ports, key.label, result.spare);
        backward_crc.apply(salt, key.label, key.ports, key.dst, key.src, backward);
        bit<32> sum = result.spare + backward;
        bit<32> difference = result.spare - backward;
        sum_crc.apply(sum, result.rows01);
        difference_crc.apply(difference, result.rows23);
    }
}

#endif
