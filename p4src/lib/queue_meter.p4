// What a queue has done lately (Sharma et al., NSDI 2017), from the depths that egress sees. A
// depth is in any unit, and an index must be below `size`.

#ifndef QUEUE_METER_P4
#define QUEUE_METER_P4

#include <window_cells.p4>

// The least depth of the window so far, without this one. `restarts` is true at the first packet
// of a window, which so gets the standing queue of the whole window before.
control LeastDepth(in cell_index_t index, in bool restarts, in bit<32> depth, out bit<32> least)(
        bit<32> size) {
    WindowLeast(size) depths;

    apply {
        depths.apply(index, restarts, depth, least);
    }
}

// How long it is since the queue was last no deeper than `threshold`. Time may wrap.
control TimeAbove(in cell_index_t index, in bit<32> depth, in bit<32> threshold, in bit<32> now,
                  out bit<32> elapsed)(bit<32> size) {
    Latch(size) times;

    bit<32> excess;
    bit<32> since;

    action compare() {
        excess = depth |-| threshold;
    }

    action subtract() {
        elapsed = now - since;
    }

    apply {
        compare();
        times.apply(index, excess == 0, now, since);
        subtract();
    }
}

#endif
