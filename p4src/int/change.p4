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

// Whether each of two rows has seen a flow in this state and period. Either will do, so flows
// evict each other only if they collide in both.
struct recall_t {
    bit<1> row0;
    bit<1> row1;
}

#define FAMILIAR { 1, 1 }
#define IS_NEWS(recall) (recall.row0 == 0 && recall.row1 == 0)

// One hash finds a flow's cells, and another, of the period too, is what they remember.
control ChangeDetector(in ipv4_h ipv4, in bit<32> ports, in bit<16> state, in bit<16> port,
                       in coarse_time_t period, inout recall_t recall) {
    Crc32OfFive() key_crc;
    Crc32OfFive() memory_crc;
    LastValue() row0;
    LastValue() row1;

    apply {
        bit<32> key;
        bit<32> memory;
        key_crc.apply(ipv4.src, ipv4.dst, ports, 8w0 ++ ipv4.proto ++ state, (bit<32>)port, key);
        memory_crc.apply(period, ipv4.dst, ipv4.src, ports, port ++ state, memory);
        row0.apply(key[15:0], memory, recall.row0);
        row1.apply(key[31:16], memory, recall.row1);
    }
}

#endif
