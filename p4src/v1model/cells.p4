// Rows of words for the building blocks. tna/cells.p4 offers the same controls.
// An index must be below `size`, which BMv2 does not check.

#ifndef CELLS_P4
#define CELLS_P4

#include <arch.p4>

// Writes a cell, and gives what it held.
control Exchange(in cell_index_t index, in bit<32> value, out bit<32> before)(bit<32> size) {
    register<bit<32>>(size) cells;

    action exchange() {
        cells.read(before, (bit<32>)index);
        cells.write((bit<32>)index, value);
    }

    apply {
        exchange();
    }
}

// Writes a cell if told to, and gives what it then holds.
control Latch(in cell_index_t index, in bool write, in bit<32> value, out bit<32> after)(
        bit<32> size) {
    register<bit<32>>(size) cells;

    apply {
        if (write) {
            cells.write((bit<32>)index, value);
        }
        cells.read(after, (bit<32>)index);
    }
}

// Keeps the cheapest choice that was offered. A new cost for that choice always replaces the old.
// A pass either makes an offer or asks for the best.
control RunningMinimum(in bit<8> index, in bool is_offer, in bit<8> choice, in bit<8> cost,
                       out bit<8> best) {
    register<bit<16>>(256) cells;

    apply {
        bit<16> cell;
        cells.read(cell, (bit<32>)index);
        if (is_offer && (cost <= cell[15:8] || choice == cell[7:0])) {
            cells.write((bit<32>)index, cost ++ choice);
        }
        best = cell[7:0];
    }
}

// A sum that halves in every 2^32 / `decay` ticks. It has 8 bits below the point.
control DecayingSum(in cell_index_t index, in bit<16> amount, in bit<48> clock, in bit<32> decay,
                    out bit<32> sum)(bit<32> size) {
    register<bit<88>>(size) cells;

    action add() {
        bit<88> cell;
        cells.read(cell, (bit<32>)index);
        bit<48> ticks = clock |-| cell[87:40];
        bit<64> halvings = (bit<64>)ticks[31:0] * (bit<64>)decay;
        // A cubic that is within 0.1% of 2^-f, with 24 bits below the point.
        bit<64> f = (bit<64>)halvings[31:8];
        bit<64> slope = 11629080 - (f * (3921000 - (f * 680528 >> 24)) >> 24);
        bit<64> left = (1 << 24) - (f * slope >> 24);
        bit<64> kept = ((bit<64>)cell[39:0] * left >> 24) >> halvings[36:32];
        if (halvings[63:37] != 0 || ticks[47:32] != 0) {
            kept = 0;
        }
        bit<40> total = kept[39:0] |+| (bit<40>)(amount ++ 8w0);
        cells.write((bit<32>)index, clock ++ total);
        sum = total[39:8];
    }

    apply {
        add();
    }
}

#endif
