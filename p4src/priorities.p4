// Two priorities. Hosts mark the higher one as class selector 4.

#ifndef PRIORITIES_P4
#define PRIORITIES_P4

#include "headers.p4"

const bit<6> DSCP_HIGH_PRIORITY = 32;
const bit<5> HIGH_PRIORITY_QUEUE = 1;

control Priorities(in headers_t hdr, inout metadata_t meta) {
    action promote() {
        meta.queue_id = HIGH_PRIORITY_QUEUE;
    }

    table treatment {
        actions = { promote; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    apply {
        if (hdr.ipv4.isValid() && hdr.ipv4.dscp == DSCP_HIGH_PRIORITY) {
            treatment.apply();
        }
    }
}

#endif
