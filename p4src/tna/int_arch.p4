// INT's registers on Tofino. v1model/int_arch.p4 offers the same controls.

#ifndef INT_ARCH_P4
#define INT_ARCH_P4

#include <arch.p4>
#include "../int/types.p4"

// Both parsers hold the whole stack. This is four hops of four words, as in a fat tree.
#define INT_STACK_WORDS 16
const bit<8> INT_PAD_WORDS = 0;

// For int_note.p4.
header int_ingress_note_h {
    bit<8> origin;
    bit<8> report;
    bit<8> role;
    bit<8> drop_reason;
    bit<16> ingress_port;
    bit<16> egress_port;
    bit<48> arrival;
}

struct int_copy_t {
    bit<8> origin;
    MirrorId_t session;
}

#define INT_ARCH_HEADERS int_ingress_note_h int_note;
#define INT_ARCH_METADATA int_copy_t int_copy;

control LastValue(in cell_index_t index, in bit<32> value, out bit<1> same) {
    Register<bit<32>, cell_index_t>(65536) cells;
    RegisterAction<bit<32>, cell_index_t, bit<1>>(cells) exchange = {
        void apply(inout bit<32> cell, out bit<1> result) {
            result = 0;
            if (cell == value) {
                result = 1;
            }
            cell = value;
        }
    };

    apply {
        same = exchange.execute(index);
    }
}

control LevelTracker(in queue_slot_t slot, in bit<8> level, out bit<1> moved) {
    Register<bit<8>, queue_slot_t>(QUEUE_SLOTS) levels;
    RegisterAction<bit<8>, queue_slot_t, bit<1>>(levels) track = {
        void apply(inout bit<8> last, out bit<1> result) {
            result = 0;
            if (level > last || level + BURST_FALL <= last) {
                last = level;
                result = 1;
            }
        }
    };

    apply {
        moved = track.execute(slot);
    }
}

control Allowance(in bit<2> stream, in coarse_time_t period, in bit<32> budget, out bit<32> left) {
    Register<pair_t, bit<2>>(REPORT_STREAMS) cells;
    RegisterAction<pair_t, bit<2>, bit<32>>(cells) spend = {
        void apply(inout pair_t cell, out bit<32> result) {
            if (cell.first == period) {
                cell.second = cell.second |-| 1;
            } else {
                cell.first = period;
                cell.second = budget;
            }
            result = cell.second;
        }
    };

    apply {
        left = spend.execute(stream);
    }
}

#endif
