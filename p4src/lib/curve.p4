// Any function of one number, as a table of that number's leading bits. What matches nothing gives
// 0. p4fabric.blocks.curves fills it.

#ifndef CURVE_P4
#define CURVE_P4

#include <arch.p4>

control Curve(in bit<32> x, out bit<32> y)(bit<32> capacity) {
    action give(bit<32> value) {
        y = value;
    }

    table points {
        key = { x: lpm @name("x"); }
        actions = { give; }
        const default_action = give(0);
        size = capacity;
    }

    apply {
        points.apply();
    }
}

#endif
