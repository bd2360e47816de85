// Multiplication and division by tables of logarithms (Sharma et al., NSDI 2017).
//
// p4fabric.blocks.arithmetic fills them for a chosen error, and can fold a constant factor in.
// Results saturate, and one below 1 is 0. Anything times 0 is 0, as is 0 over anything, and anything
// else over 0 is the largest number. `capacity` bounds the entries of each table.

#ifndef ARITHMETIC_P4
#define ARITHMETIC_P4

#include "curve.p4"

// The sum for a result below 1 is negative. The table of a divisor holds the
// logarithms of reciprocals, so this divides as well as it multiplies.
control LogArithmetic(in bit<32> a, in bit<32> b, out bit<32> result)(bit<32> capacity) {
    Curve(capacity) log_a;
    Curve(capacity) log_b;

    bit<32> first;
    bit<32> second;
    bit<16> sum;

    action add() {
        sum = first[15:0] + second[15:0];
    }

    action give(bit<32> value) {
        result = value;
    }

    table exp {
        key = { sum: exact @name("log"); }
        actions = { give; }
        default_action = give(0xFFFFFFFF);
        size = capacity;
    }

    apply {
        log_a.apply(a, first);
        log_b.apply(b, second);
        add();
        if (sum[15:15] == 1) {
            result = 0;
        } else {
            exp.apply();
        }
    }
}

#endif
