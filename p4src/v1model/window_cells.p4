// Rows of words that begin afresh in each window. tna/window_cells.p4 offers the same controls.
// An index must be below `size`. One thread of BMv2 has all of ingress, or all of a port's egress.

#ifndef WINDOW_CELLS_P4
#define WINDOW_CELLS_P4

#include <cells.p4>

// Gives the sum without this amount. At a restart that is 0, or if it `shows_last`, the old sum.
control WindowSum(in cell_index_t index, in bool restarts, in bit<32> amount, out bit<32> before)(
        bit<32> size, bool shows_last) {
    register<bit<32>>(size) cells;

    apply {
        cells.read(before, (bit<32>)index);
        if (restarts) {
            cells.write((bit<32>)index, amount);
            if (!shows_last) {
                before = 0;
            }
        } else {
            cells.write((bit<32>)index, before |+| amount);
        }
    }
}

control WindowLeast(in cell_index_t index, in bool restarts, in bit<32> value, out bit<32> before)(
        bit<32> size) {
    register<bit<32>>(size) cells;

    apply {
        cells.read(before, (bit<32>)index);
        if (restarts || value < before) {
            cells.write((bit<32>)index, value);
        }
    }
}

// A stamp is a window plus a number below 32. A cell keeps the highest stamp of the latest window.
control WindowPeak(in cell_index_t index, in bit<32> stamp, out bit<32> before)(bit<32> size) {
    register<bit<32>>(size) cells;

    apply {
        cells.read(before, (bit<32>)index);
        if (before - stamp >= 32) {
            cells.write((bit<32>)index, stamp);
        }
    }
}

// Goes up by `change` but not past `most`, or else down by it but not past 0. Gives the result.
control BoundedLevel(in cell_index_t index, in bool rises, in bit<32> change, in bit<32> most,
                     out bit<32> level)(bit<32> size) {
    register<bit<32>>(size) cells;

    apply {
        cells.read(level, (bit<32>)index);
        if (rises) {
            level = LESSER(level |+| change, most);
        } else {
            level = level |-| change;
        }
        cells.write((bit<32>)index, level);
    }
}

// A count that goes up by one in a pass while it is behind `due`, and is never ahead of it.
control CatchUp(in cell_index_t index, in bit<32> due, out bool was_behind)(bit<32> size) {
    register<bit<32>>(size) cells;

    apply {
        bit<32> count;
        cells.read(count, (bit<32>)index);
        was_behind = count < due;
        cells.write((bit<32>)index, LESSER(count + 1, due));
    }
}

#endif
