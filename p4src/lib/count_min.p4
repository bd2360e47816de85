// The count-min sketch (Cormode and Muthukrishnan, 2005), in two rows of 65,536 cells.
//
// Nothing has to clear it, as counts are measured from a `floor`, and a cell that is below that, or
// `memory` above it, counts as empty. A floor that stays at 0 gives the plain sketch, one that jumps
// starts a window afresh, and one that creeps drains every count, as fair queueing needs.

#ifndef COUNT_MIN_P4
#define COUNT_MIN_P4

#include <count_row.p4>

// The key's cells are `first` and `second` past `base`, with which they have no bit in common. Each
// gives its count without `amount`, and grows no more once it is `reach` above the floor. With
// `forgets`, both count as empty. Tofino needs `era`, which is bits 31 to 16 of the floor, or near
// them, and takes `fixed_reach` for `reach`. Both counts must be 0 to begin with.
control CountMinRows(in cell_index_t base, in cell_index_t first, in cell_index_t second,
                     in bit<16> era, in bit<32> floor, in bit<32> amount, in bit<32> reach,
                     in bit<32> memory, in bool forgets, inout bit<32> count0,
                     inout bit<32> count1)(int<32> fixed_reach) {
    CountRow(fixed_reach) row0;
    CountRow(fixed_reach) row1;

    apply {
        row0.apply(base, first, era, floor, amount, reach, memory, forgets, count0);
        row1.apply(base, second, era, floor, amount, reach, memory, forgets, count1);
    }
}

const bit<32> MOST_COUNT = 1 << 30;

// What a key has had since the floor last moved, without `amount`. Other keys can only add to that.
// `first` and `second` are two hashes of the key, and `memory` is the floor's least jump, or else
// 2 * MOST_COUNT.
control CountMinSketch(in cell_index_t first, in cell_index_t second, in bit<32> floor,
                       in bit<32> memory, in bit<32> amount, out bit<32> count) {
    CountMinRows((int<32>)MOST_COUNT) rows;

    bit<32> count0 = 0;
    bit<32> count1 = 0;

    action take_least() {
        count = LESSER(count0, count1);
    }

    apply {
        rows.apply(0, first, second, floor[31:16], floor, amount, MOST_COUNT, memory, false, count0,
                   count1);
        take_least();
    }
}

#endif
