// Which ports are over each of two thresholds, for each of two priorities. Tofino 2's ghost thread
// hears of each change in a queue's depth, and shares its registers with ingress. Tofino 1 has none.

#ifndef QUEUE_SIGNALS_P4
#define QUEUE_SIGNALS_P4

#include <arch.p4>
#include <cells.p4>

Register<bit<32>, bit<1>>(1) busy_at_low;
Register<bit<32>, bit<1>>(1) full_at_low;
Register<bit<32>, bit<1>>(1) busy_at_high;
Register<bit<32>, bit<1>>(1) full_at_high;

#define READER(word)                                                                           \
    RegisterAction<bit<32>, bit<1>, bit<32>>(word) read_##word = {                             \
        void apply(inout bit<32> cell, out bit<32> result) { result = cell; }                  \
    };

control CongestedPorts(in bool is_high, out bit<32> busy, out bit<32> full) {
    READER(busy_at_low)
    READER(full_at_low)
    READER(busy_at_high)
    READER(full_at_high)

    apply {
        if (is_high) {
            busy = read_busy_at_high.execute(0);
            full = read_full_at_high.execute(0);
        } else {
            busy = read_busy_at_low.execute(0);
            full = read_full_at_low.execute(0);
        }
    }
}

// Sets the port's bit in `word` when no room is left under that threshold, and clears it otherwise.
#define WRITER(word)                                                                           \
    bit<32> room_##word;                                                                       \
    RegisterAction<bit<32>, bit<1>, void>(word) write_##word = {                               \
        void apply(inout bit<32> cell) {                                                       \
            if (room_##word == 0) { cell = cell | port_bit; } else { cell = cell & ~port_bit; } \
        }                                                                                      \
    };

control QueueSignals(in ghost_intrinsic_metadata_t change) {
    Latch(32) high_depths;
    Latch(32) low_depths;

    cell_index_t port_signal = 0;
    bit<32> port_bit = 0;
    bit<1> queue = 0;
    bit<32> busy_depth = 0;
    bit<32> full_depth = 0;
    bit<32> high;
    bit<32> both;

    WRITER(busy_at_low)
    WRITER(full_at_low)
    WRITER(busy_at_high)
    WRITER(full_at_high)

    action watch(cell_index_t signal, bit<32> mask, bit<1> is_high, bit<32> busy, bit<32> full) {
        port_signal = signal;
        port_bit = mask;
        queue = is_high;
        busy_depth = busy;
        full_depth = full;
    }

    table queues {
        key = {
            change.pipe_id: exact @name("pipe");
            change.qid: exact @name("queue");
        }
        actions = { watch; NoAction; }
        const default_action = NoAction;
        size = 64;
    }

    action compare() {
        room_busy_at_low = busy_depth |-| both;
        room_full_at_low = full_depth |-| both;
        room_busy_at_high = busy_depth |-| high;
        room_full_at_high = full_depth |-| high;
    }

    apply {
        if (queues.apply().hit) {
            bit<32> depth = (bit<32>)change.qlength;
            bit<32> low;
            high_depths.apply(port_signal, queue == 1, depth, high);
            low_depths.apply(port_signal, queue == 0, depth, low);
            both = high + low;
            compare();
            write_busy_at_low.execute(0);
            write_full_at_low.execute(0);
            write_busy_at_high.execute(0);
            write_full_at_high.execute(0);
        }
    }
}

#endif
