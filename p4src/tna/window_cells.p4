// Rows of words that begin afresh in each window. v1model/window_cells.p4 says what each does.

#ifndef WINDOW_CELLS_P4
#define WINDOW_CELLS_P4

#include <cells.p4>

#define CELL_ACTION(name, body)                                                                \
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) name = {                             \
        void apply(inout bit<32> cell, out bit<32> result) { body }                            \
    };

control WindowSum(in cell_index_t index, in bool restarts, in bit<32> amount, out bit<32> before)(
        bit<32> size, bool shows_last) {
    Register<bit<32>, cell_index_t>(size) cells;
    CELL_ACTION(restart, result = shows_last ? cell : 0; cell = amount;)
    CELL_ACTION(add, result = cell; cell = cell |+| amount;)

    apply {
        if (restarts) {
            before = restart.execute(index);
        } else {
            before = add.execute(index);
        }
    }
}

control WindowLeast(in cell_index_t index, in bool restarts, in bit<32> value, out bit<32> before)(
        bit<32> size) {
    Register<bit<32>, cell_index_t>(size) cells;
    CELL_ACTION(restart, result = cell; cell = value;)
    CELL_ACTION(lower, result = cell; cell = min(cell, value);)

    apply {
        if (restarts) {
            before = restart.execute(index);
        } else {
            before = lower.execute(index);
        }
    }
}

control WindowPeak(in cell_index_t index, in bit<32> stamp, out bit<32> before)(bit<32> size) {
    Register<int<32>, cell_index_t>(size) cells;
    RegisterAction<int<32>, cell_index_t, int<32>>(cells) raise = {
        void apply(inout int<32> cell, out int<32> result) {
            result = cell;
            if (cell - (int<32>)stamp < 0 || cell - (int<32>)stamp >= 32) {
                cell = (int<32>)stamp;
            }
        }
    };

    apply {
        before = (bit<32>)raise.execute(index);
    }
}

// An ALU cannot compare three words, so a cell may pass `most` by one rise, which is not shown.
control BoundedLevel(in cell_index_t index, in bool rises, in bit<32> change, in bit<32> most,
                     out bit<32> level)(bit<32> size) {
    Register<bit<32>, cell_index_t>(size) cells;
    CELL_ACTION(rise, if (cell < most) { cell = cell + change; } result = cell;)
    CELL_ACTION(fall, cell = cell |-| change; result = cell;)

    action bound() {
        level = LESSER(level, most);
    }

    apply {
        if (rises) {
            level = rise.execute(index);
        } else {
            level = fall.execute(index);
        }
        bound();
    }
}

control CatchUp(in cell_index_t index, in bit<32> due, out bool was_behind)(bit<32> size) {
    Register<bit<32>, cell_index_t>(size) cells;
    RegisterAction<bit<32>, cell_index_t, bool>(cells) step = {
        void apply(inout bit<32> cell, out bool result) {
            result = false;
            if (cell < due) {
                cell = cell + 1;
                result = true;
            } else {
                cell = due;
            }
        }
    };

    apply {
        was_behind = step.execute(index);
    }
}

#endif
