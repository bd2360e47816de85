// Sundial's registers on v1model. tna/sundial_arch.p4 offers the same controls.

#ifndef SUNDIAL_ARCH_P4
#define SUNDIAL_ARCH_P4

#include <arch.p4>
#include "../sundial/types.p4"

// The shell recirculates a commit when it reaches egress.
const port_t RECIRCULATION_PORT = CPU_PORT;

// Stores `fresh` if told to, and gives what is stored.
control ClockState(in bool store, in clock_state_t fresh, out clock_state_t state) {
    register<bit<200>>(1) cell;

    apply {
        if (store) {
            cell.write(0, fresh.trusted ++ (bit<8>)fresh.mode ++ fresh.generation ++ fresh.offset
                       ++ fresh.root ++ fresh.base ++ fresh.heard_at ++ fresh.synced_at);
        }
        bit<200> bits;
        cell.read(bits, 0);
        state = { bits[175:128], bits[31:0], bits[63:32], bits[95:64], bits[127:96],
                  bits[183:176], (ClockMode)bits[191:184], bits[199:192] };
    }
}

// The same, for the delay of a port's link.
control LinkDelays(in port_t port, in bool store, in bit<32> fresh, out bit<32> delay) {
    register<bit<32>>(512) cells;

    apply {
        if (store) {
            cells.write((bit<32>)port, fresh);
        }
        cells.read(delay, (bit<32>)port);
    }
}

// Gives the greatest value since the last restart, this one included.
control Peak(in bool restart, in bit<32> value, out bit<32> peak) {
    register<bit<32>>(1) cell;

    apply {
        cell.read(peak, 0);
        peak = peak > value ? peak : value;
        cell.write(0, restart ? value : peak);
    }
}

#endif
