// A continuous rate meter (Sharma et al., NSDI 2017), which is CONGA's discounting rate estimator
// without its timer.
//
// `recent` is the sum of the amounts so far, each faded by e^(-age / tau), so a steady rate reads as
// rate * tau. An amount of 0 only reads. `decay` is 2^32 / (tau * ln 2) for tau in clock ticks, and
// p4fabric.balancing.blocks computes it. An index must be below `size`.

#ifndef RATE_METER_P4
#define RATE_METER_P4

#include <cells.p4>

control RateMeter(in cell_index_t index, in bit<16> amount, in bit<48> clock, in bit<32> decay,
                  out bit<32> recent)(bit<32> size) {
    DecayingSum(size) sums;

    apply {
        sums.apply(index, amount, clock, decay, recent);
    }
}

#endif
