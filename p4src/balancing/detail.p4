// DeTail's adaptive load balancing (Zats et al., SIGCOMM 2012). Of a route's ports, a packet takes
// any that is not busy; failing that, any that is not full; failing that, any. A port is a bit of a
// word, and is busy or full by the bytes that would leave it before a packet of this priority.

#ifndef DETAIL_P4
#define DETAIL_P4

#include <queue_signals.p4>
#include "../routing.p4"

control Detail(inout metadata_t meta, in bit<16> drawn, inout group_t group) {
    CongestedPorts() congested;

    bool enabled;
    bit<32> acceptable = 0;
    bit<32> busy;
    bit<32> full;
    bit<32> selected;
    bit<32> second_best;

    action off() {
        enabled = false;
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action among(bit<32> ports) {
        acceptable = ports;
    }

    table groups {
        key = { group.id: exact @name("group"); }
        actions = { among; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    action sift() {
        selected = acceptable & ~busy;
        second_best = acceptable & ~full;
    }

    action send(port_t port) {
        meta.forward = true;
        meta.egress_port = port;
        group.chosen = false;
    }

    // The first selected port, in one of 32 shuffles of the group's.
    table orders {
        key = {
            group.id: exact @name("group");
            drawn[4:0]: exact @name("order");
            selected: ternary @name("ports");
        }
        actions = { send; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        mode.apply();
        if (enabled && group.chosen) {
            groups.apply();
            congested.apply(meta.queue_id != 0, busy, full);
            sift();
            if (selected == 0) {
                selected = second_best;
            }
            // If none is, the packet is scattered.
            orders.apply();
        }
    }
}

#endif
