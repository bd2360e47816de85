// Time in windows, which is how the blocks do without a timer: the first packet of a window ends
// the one before.

#ifndef WINDOW_P4
#define WINDOW_P4

#include <cells.p4>

// `window` is the clock with at least its 6 low bits cleared. `elapsed` is how much it has grown
// since the last packet of this index, so it is 0 for all but a window's first.
control WindowTurn(in cell_index_t index, in bit<32> window, out bit<32> elapsed)(bit<32> size) {
    Exchange(size) windows;

    bit<32> last;

    action subtract() {
        elapsed = window - last;
    }

    apply {
        windows.apply(index, window, last);
        subtract();
    }
}

#endif
