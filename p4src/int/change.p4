// Change detection: a flow is reported once in each period for each state that it is seen in. A
// latency that wavers between two levels so costs two reports a period, however often it does.

#ifndef INT_CHANGE_P4
#define INT_CHANGE_P4

#include <arch.p4>
#include <int_arch.p4>
#include "../headers.p4"

// A period goes by its last moment, which is never 0, as a cell that was never used is.
control PeriodClock(in bit<48> clock, in coarse_time_t mask, out coarse_time_t period) {
    action read() {
        REPACK(period, COARSE(clock));
    }

    action round_up() {
        period = period | mask;
    }

    apply {
        read();
        round_up();
    }
}

// Two rows remember a hash of flow, state and period. Either will do, so flows evict each other
// only if they collide in both.
control ChangeDetector(in ipv4_h ipv4, in bit<32> ports, in bit<16> state, in bit<16> port,
                       in coarse_time_t period, out bool is_news) {
    Crc32OfFive() crc;
    LastValue() row0;
    LastValue() row1;

    apply {
        bit<32> key;
        crc.apply(ipv4.src, ipv4.dst, ports, 8w0 ++ ipv4.proto ++ state, (bit<32>)port, key);
        bit<32> memory = key ^ period;
        bit<1> in_row0;
        bit<1> in_row1;
        row0.apply(key[15:0], memory, in_row0);
        row1.apply(key[31:16], memory, in_row1);
        is_news = false;
        if (in_row0 == 0 && in_row1 == 0) {
            is_news = true;
        }
    }
}

#endif
