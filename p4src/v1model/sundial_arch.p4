// Sundial's registers and arithmetic on v1model. tna/sundial_arch.p4 offers the same controls.

#ifndef SUNDIAL_ARCH_P4
#define SUNDIAL_ARCH_P4

#include <arch.p4>
#include "../sundial/types.p4"

// The shell recirculates a commit when it reaches egress.
const port_t RECIRCULATION_PORT = CPU_PORT;

control TimeSum(in bit<48> a, in bit<48> b, out bit<48> sum) {
    apply {
        sum = a + b;
    }
}

control TimeIncrease(inout bit<48> time, in bit<32> by) {
    apply {
        time = time + (bit<48>)by;
    }
}

control TimeDecrease(inout bit<48> time, in bit<48> by) {
    apply {
        time = time - by;
    }
}

control CopyApart(in bit<32> word, out bit<32> copy) {
    apply {
        copy = word;
    }
}

// One register, so that the simulator sees a state change all at once.
register<bit<200>>(1) sundial_state;

// These two store a state that `commits`, and give what is stored: the offset, and the rest.
@noWarn("invalid-header")
control StoredOffset(in bool commits, in clock_state_h state, out bit<48> offset) {
    apply {
        if (commits) {
            sundial_state.write(0, state.trusted ++ state.mode ++ state.generation ++ state.offset
                                ++ state.root ++ state.base ++ state.heard_at ++ state.synced_at);
        }
        bit<200> bits;
        sundial_state.read(bits, 0);
        offset = bits[175:128];
    }
}

control StoredState(in bool commits, inout clock_state_h state) {
    apply {
        bit<200> bits;
        sundial_state.read(bits, 0);
        state = { bits[175:128], bits[31:0], bits[63:32], bits[95:64], bits[127:96],
                  bits[183:176], bits[191:184], bits[199:192] };
    }
}

// The delay of a port's link, which a reply stores unless it is negative.
control LinkDelays(in port_t port, in Op op, in bit<1> sign, in bit<32> fresh, out bit<32> delay) {
    register<bit<32>>(512) cells;

    apply {
        if (op == Op.DELAY_REPLY && sign == 0) {
            cells.write((bit<32>)port, fresh);
        }
        cells.read(delay, (bit<32>)port);
    }
}

// Gives the greatest of the values before this one, from that of the last READ on.
control Peak(in Op op, in bit<32> value, out bit<32> peak) {
    register<bit<32>>(1) cell;

    apply {
        cell.read(peak, 0);
        // A recirculated packet has no timestamp here, so a commit's bound means nothing.
        if (op != Op.CLOCK_COMMIT) {
            cell.write(0, op == Op.READ || value > peak ? value : peak);
        }
    }
}

#endif
