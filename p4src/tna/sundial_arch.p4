// Sundial's registers and arithmetic on Tofino. v1model/sundial_arch.p4 offers the same controls.

#ifndef SUNDIAL_ARCH_P4
#define SUNDIAL_ARCH_P4

#include <arch.p4>
#include "../sundial/types.p4"

// An ALU has 32 bits. The low words carry if their result differs from the one that saturates.
#define WITH_CARRY(a, b_high, b_low, result, OP, SATURATING_OP)                                \
    bit<32> saturated;                                                                         \
    action in_halves() {                                                                       \
        saturated = a[31:0] SATURATING_OP b_low;                                               \
        result[31:0] = a[31:0] OP b_low;                                                       \
        result[47:32] = a[47:32] OP b_high;                                                    \
    }                                                                                          \
    apply {                                                                                    \
        in_halves();                                                                           \
        if (result[31:0] != saturated) {                                                       \
            result[47:32] = result[47:32] OP 1;                                                \
        }                                                                                      \
    }

control TimeSum(in bit<48> a, in bit<48> b, inout bit<48> sum) {
    WITH_CARRY(a, b[47:32], b[31:0], sum, +, |+|)
}

control TimeIncrease(inout bit<48> time, in bit<32> by) {
    WITH_CARRY(time, 0, by, time, +, |+|)
}

control TimeDecrease(inout bit<48> time, in bit<48> by) {
    WITH_CARRY(time, by[47:32], by[31:0], time, -, |-|)
}

// By way of a hash unit, so that the two need not share a group of containers.
control CopyApart(in bit<32> word, out bit<32> copy) {
    Hash<bit<32>>(HashAlgorithm_t.IDENTITY) identity;

    action take() {
        copy = identity.get({ word });
    }

    apply {
        take();
    }
}

#define STORED_CONTROL(Name, T)                                                                \
control Name(in bool store, in T fresh, inout T value) {                                       \
    Register<T, bit<1>>(1) cells;                                                              \
    RegisterAction<T, bit<1>, T>(cells) put = {                                                \
        void apply(inout T cell, out T result) { cell = fresh; result = cell; }                \
    };                                                                                         \
    RegisterAction<T, bit<1>, T>(cells) get = {                                                \
        void apply(inout T cell, out T result) { result = cell; }                              \
    };                                                                                         \
    action write() { value = put.execute(0); }                                                 \
    action read() { value = get.execute(0); }                                                  \
    table access {                                                                             \
        key = { store: ternary; }                                                              \
        actions = { write; read; }                                                             \
        const entries = { true: write; false: read; }                                          \
        size = 2;                                                                              \
    }                                                                                          \
    apply { access.apply(); }                                                                  \
}

STORED_CONTROL(Stored8, bit<8>)
STORED_CONTROL(Stored16, bit<16>)
STORED_CONTROL(Stored32, bit<32>)

control StoredOffset(in bool commits, in clock_state_h state, inout bit<48> offset) {
    Stored16() high;
    Stored32() low;

    apply {
        high.apply(commits, state.offset[47:32], offset[47:32]);
        low.apply(commits, state.offset[31:0], offset[31:0]);
    }
}

control StoredState(in bool commits, inout clock_state_h state) {
    Stored32() synced_at;
    Stored32() heard_at;
    Stored32() base;
    Stored32() root;
    Stored8() generation;
    Stored8() mode;
    Stored8() trusted;

    apply {
        synced_at.apply(commits, state.synced_at, state.synced_at);
        generation.apply(commits, state.generation, state.generation);
        mode.apply(commits, state.mode, state.mode);
        heard_at.apply(commits, state.heard_at, state.heard_at);
        root.apply(commits, state.root, state.root);
        base.apply(commits, state.base, state.base);
        trusted.apply(commits, state.trusted, state.trusted);
    }
}

control LinkDelays(in port_t port, in Op op, in bit<1> sign, in bit<32> fresh, out bit<32> delay) {
    Register<bit<32>, port_t>(512) cells;
    RegisterAction<bit<32>, port_t, void>(cells) put = {
        void apply(inout bit<32> cell) {
            cell = fresh;
        }
    };
    RegisterAction<bit<32>, port_t, bit<32>>(cells) get = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = cell;
        }
    };

    apply {
        delay = 0;
        if (op == Op.DELAY_REPLY && sign == 0) {
            put.execute(port);
        } else {
            delay = get.execute(port);
        }
    }
}

control Peak(in Op op, in bit<32> value, out bit<32> peak) {
    Register<bit<32>, bit<1>>(1) cells;
    RegisterAction<bit<32>, bit<1>, bit<32>>(cells) raise = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = cell;
            if (op == Op.READ || value > cell) {
                cell = value;
            }
        }
    };

    apply {
        peak = raise.execute(0);
    }
}

#endif
