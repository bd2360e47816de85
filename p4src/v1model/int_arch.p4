// INT's registers on v1model. tna/int_arch.p4 offers the same controls.

#ifndef INT_ARCH_P4
#define INT_ARCH_P4

#include <arch.p4>
#include "../int/types.p4"

#define INT_STACK_WORDS 60
#define INT_PADS
const bit<8> INT_PAD_WORDS = 7;

// Metadata reaches egress and clones by itself.
#define INT_ARCH_HEADERS
#define INT_ARCH_METADATA

// Stores a value, and tells whether it was there already.
control LastValue(in cell_index_t index, in bit<32> value, out bit<1> same) {
    register<bit<32>>(65536) cells;

    action exchange() {
        bit<32> former;
        cells.read(former, (bit<32>)index);
        cells.write((bit<32>)index, value);
        same = (bit<1>)(former == value);
    }

    apply {
        exchange();
    }
}

// Stores a level that is above the last stored, or BURST_FALL below it, and tells whether it did.
// All of a port's packets pass through one thread of BMv2.
control LevelTracker(in queue_slot_t slot, in bit<8> level, out bit<1> moved) {
    register<bit<8>>(QUEUE_SLOTS) levels;

    apply {
        bit<8> last;
        levels.read(last, (bit<32>)slot);
        moved = 0;
        if (level > last || level + BURST_FALL <= last) {
            levels.write((bit<32>)slot, level);
            moved = 1;
        }
    }
}

// Gives `budget` on its first use in a period, and then one less each time, down to 0.
control Allowance(in bit<2> stream, in coarse_time_t period, in bit<32> budget, out bit<32> left) {
    register<bit<64>>(REPORT_STREAMS) cells;

    apply {
        bit<64> cell;
        cells.read(cell, (bit<32>)stream);
        left = cell[63:32] == period ? cell[31:0] |-| 1 : budget;
        cells.write((bit<32>)stream, period ++ left);
    }
}

#endif
