// Counts the bytes that leave each port, from which the controller works out each link's load.

#ifndef LINK_LOAD_P4
#define LINK_LOAD_P4

#include <port_counter.p4>
#include "headers.p4"

control LinkLoad(in metadata_t meta) {
    PortCounter() sent;
    bool is_on = false;

    action off() {}

    action on() {
        is_on = true;
    }

    table mode {
        actions = { on; off; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        if (is_on) {
            sent.apply(meta.egress_port);
        }
    }
}

#endif
