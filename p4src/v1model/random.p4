#ifndef RANDOM_P4
#define RANDOM_P4

#include <arch.p4>

control RandomDraw(out bit<16> value) {
    apply {
        random(value, 0, 0xFFFF);
    }
}

#endif
