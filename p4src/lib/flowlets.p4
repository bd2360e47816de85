// The timestamp sketch and the flowlet sketch (Sharma et al., NSDI 2017). A flow has one cell in
// each of two rows, given by the halves of its hash. `size` is a power of two, up to 65,536.
// Time is in any unit, and may wrap. Tofino needs what a condition tests computed in an action.

#ifndef FLOWLETS_P4
#define FLOWLETS_P4

#include <cells.p4>

const bit<32> NEVER_SEEN = 0xFFFFFFFF;

// Finds a flow's cell in one row, tells how long that has been idle, and stamps it.
control IdleTime(in bit<16> hashed, in bit<32> now, out cell_index_t index, out bit<32> idle)(
        bit<32> size) {
    Exchange(size) times;

    action locate() {
        index = hashed & (cell_index_t)(size - 1);
    }

    apply {
        locate();
        bit<32> last;
        times.apply(index, now, last);
        if (last == 0) {
            idle = NEVER_SEEN;
        } else {
            idle = now - last;
        }
    }
}

// The time since the flow's last packet. Other flows can only make it seem shorter.
@noWarn("unused")
control TimestampSketch(in bit<32> flow_hash, in bit<32> now, out bit<32> idle)(bit<32> size) {
    IdleTime(size) row0;
    IdleTime(size) row1;

    bit<32> idle0;
    bit<32> idle1;
    bit<32> excess;

    action compare() {
        excess = idle1 |-| idle0;
    }

    apply {
        row0.apply(flow_hash[15:0], now, _, idle0);
        row1.apply(flow_hash[31:16], now, _, idle1);
        compare();
        idle = idle0 + excess;
    }
}

// A cell that was idle for more than `gap` takes `fresh`.
control FlowletRow(in bit<16> hashed, in bit<32> now, in bit<32> gap, in bit<32> fresh,
                   out bit<32> held)(bit<32> size) {
    IdleTime(size) idleness;
    Latch(size) routes;

    bit<32> idle;
    bit<32> overdue;

    action compare() {
        overdue = idle |-| gap;
    }

    apply {
        cell_index_t index;
        idleness.apply(hashed, now, index, idle);
        compare();
        routes.apply(index, overdue != 0, fresh, held);
    }
}

// A flow's route, which becomes `proposal` after it has paused for more than `gap`, unless other
// flows have kept both of its cells busy. It never changes during a flowlet.
//
// The paper's route is the sum of the two cells, so each row must read the other, which a pipeline
// cannot do. Here a cell notes when it last woke, and the route is that of the later to wake. No
// cell of a live flowlet wakes, which gives the same guarantee.
control FlowletSketch(in bit<32> flow_hash, in bit<32> now, in bit<32> gap, in bit<8> proposal,
                      out bit<8> route)(bit<32> size) {
    FlowletRow(size) row0;
    FlowletRow(size) row1;

    bit<32> held0;
    bit<32> held1;
    bit<32> lead;

    action compare() {
        lead = held0 - held1;
    }

    apply {
        bit<32> fresh = now << 8;
        fresh[7:0] = proposal;
        row0.apply(flow_hash[15:0], now, gap, fresh, held0);
        row1.apply(flow_hash[31:16], now, gap, fresh, held1);
        compare();
        if (lead[31:31] == 0) {
            route = held0[7:0];
        } else {
            route = held1[7:0];
        }
    }
}

#endif
