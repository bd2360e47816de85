// A row of lib/count_min.p4.
//
// An ALU's two comparisons go to the floor and the reach. So a second register tells whether a cell
// has lain unused for so long that it may have wrapped, which on v1model `memory` does. Nor can it
// add its two inputs, so the amount that finds a cell empty is not counted.

#ifndef COUNT_ROW_P4
#define COUNT_ROW_P4

#include <arch.p4>

control CountRow(in cell_index_t base, in cell_index_t offset, in bit<16> era, in bit<32> floor,
                 in bit<32> amount, in bit<32> reach, in bit<32> memory, in bool forgets,
                 inout bit<32> count)(int<32> fixed_reach) {
    Hash<cell_index_t>(HashAlgorithm_t.XOR16) joined;
    Hash<cell_index_t>(HashAlgorithm_t.XOR16) joined_again;
    Register<int<16>, cell_index_t>(65536) last_used;
    RegisterAction<int<16>, cell_index_t, bit<1>>(last_used) use = {
        void apply(inout int<16> last, out bit<1> is_old) {
            is_old = 0;
            if ((int<16>)era - last < 0) {
                is_old = 1;
            }
            last = (int<16>)era;
        }
    };
    Register<int<32>, cell_index_t>(65536) cells;
    RegisterAction<int<32>, cell_index_t, bit<32>>(cells) add = {
        void apply(inout int<32> cell, out bit<32> result) {
            result = 0;
            if (cell - (int<32>)floor < 0) {
                cell = (int<32>)floor;
            } else {
                result = (bit<32>)(cell - (int<32>)floor);
                if (cell - (int<32>)floor < fixed_reach) {
                    cell = cell + (int<32>)amount;
                }
            }
        }
    };
    RegisterAction<int<32>, cell_index_t, void>(cells) restart = {
        void apply(inout int<32> cell) {
            cell = (int<32>)floor;
        }
    };

    apply {
        bit<1> is_old = use.execute(INDEX);
        if (is_old == 1 || forgets) {
            restart.execute(joined_again.get({ base, offset }));
        } else {
            count = add.execute(joined_again.get({ base, offset }));
        }
    }
}

#endif
