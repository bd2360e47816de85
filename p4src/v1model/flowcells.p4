// Presto's state on v1model. An index must be below `size`, which BMv2 does not check.

#ifndef FLOWCELLS_P4
#define FLOWCELLS_P4

#include <arch.p4>

// Gives a packet's flowcell: the next one, if it `opens` one or would take this one past `limit`.
control FlowcellCounter(in cell_index_t index, in bit<16> length, in bit<32> limit, in bool opens,
                        out bit<32> flowcell)(bit<32> size) {
    register<bit<64>>(size) cells;

    action count() {
        bit<64> cell;
        cells.read(cell, (bit<32>)index);
        bit<32> filled = cell[31:0] + (bit<32>)length;
        bool is_next = opens || filled > limit;
        flowcell = is_next ? cell[63:32] + 1 : cell[63:32];
        cells.write((bit<32>)index, flowcell ++ (is_next ? (bit<32>)length : filled));
    }

    apply {
        count();
    }
}

control Remainder(in bit<32> dividend, in bit<16> divisor, out bit<16> remainder) {
    apply {
        hash(remainder, HashAlgorithm.identity, 16w0, { dividend }, divisor);
    }
}

#endif
