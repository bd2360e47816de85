// Which ports are over each of two thresholds, for each of two priorities. v1model does not tell
// ingress, so each packet adds itself to its queue's depth there, and puts the depth right as it
// leaves. Ingress so sees a queue grow even while it is paused.

#ifndef QUEUE_SIGNALS_P4
#define QUEUE_SIGNALS_P4

#include <arch.p4>

// By a port's signal: the high queue's depth, then the low one's.
register<bit<64>>(32) signal_depths;
// A bit for each signal. From the top: full and busy at high priority, then at low.
register<bit<128>>(1) signal_words;

control CongestedPorts(in bool is_high, out bit<32> busy, out bit<32> full) {
    apply {
        bit<128> words;
        signal_words.read(words, 0);
        if (is_high) {
            words = words >> 64;
        }
        busy = words[31:0];
        full = words[63:32];
    }
}

// In ingress `amount` is the packet's bytes. In egress it is the depth that the packet left behind.
control QueueSignals(in port_t port, in bit<5> queue, in bit<32> amount)(bool is_egress) {
    bool enabled;
    bit<32> busy_depth = 0;
    bit<32> full_depth = 0;
    bit<32> byte_depth = 0;

    action off() {
        enabled = false;
    }

    // A packet's depth is one more than its bytes times `per_byte` / 65,536.
    action on(bit<32> busy, bit<32> full, bit<16> per_byte) {
        enabled = true;
        busy_depth = busy;
        full_depth = full;
        byte_depth = (bit<32>)per_byte;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action update(bit<5> signal) {
        bit<64> depths;
        signal_depths.read(depths, (bit<32>)signal);
        bit<32> high = depths[63:32];
        bit<32> low = depths[31:0];
        bit<32> added = (amount * byte_depth >> 16) + 1;
        if (queue == 0) {
            low = is_egress ? amount : low + added;
        } else {
            high = is_egress ? amount : high + added;
        }
        signal_depths.write((bit<32>)signal, high ++ low);

        bit<128> over = (high >= full_depth ? 32w1 : 0) ++ (high >= busy_depth ? 32w1 : 0)
            ++ (high + low >= full_depth ? 32w1 : 0) ++ (high + low >= busy_depth ? 32w1 : 0);
        bit<128> words;
        signal_words.read(words, 0);
        words = words & ~((32w1 ++ 32w1 ++ 32w1 ++ 32w1) << signal) | over << signal;
        signal_words.write(0, words);
    }

    table ports {
        key = { port: exact @name("port"); }
        actions = { update; NoAction; }
        const default_action = NoAction;
        size = 32;
    }

    apply {
        mode.apply();
        if (enabled && queue <= 1) {
            ports.apply();
        }
    }
}

#endif
