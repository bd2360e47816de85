#ifndef RANDOM_P4
#define RANDOM_P4

#include <arch.p4>

control RandomDraw(out bit<16> value) {
    Random<bit<16>>() generator;

    apply {
        value = generator.get();
    }
}

#endif
