// A row of lib/count_min.p4. tna/count_row.p4 offers the same control.

#ifndef COUNT_ROW_P4
#define COUNT_ROW_P4

#include <arch.p4>

control CountRow(in cell_index_t base, in cell_index_t offset, in bit<16> era, in bit<32> floor,
                 in bit<32> amount, in bit<32> reach, in bit<32> memory, in bool forgets,
                 inout bit<32> count)(int<32> fixed_reach) {
    register<bit<32>>(65536) cells;
    cell_index_t index = base | offset;

    action add() {
        cells.read(count, (bit<32>)index);
        count = count - floor;
        count = count < memory && !forgets ? count : 0;
        cells.write((bit<32>)index, floor + count + (count < reach ? amount : 0));
    }

    apply {
        add();
    }
}

#endif
