// Lets acknowledgements pass queued data, so that the other direction's queues delay no feedback.
// Hosts mark them as network control.

#ifndef ACK_PRIORITY_P4
#define ACK_PRIORITY_P4

#include "headers.p4"

const bit<6> DSCP_NETWORK_CONTROL = 48;

control AckPriority(in headers_t hdr, inout metadata_t meta) {
    action expedite() {
        meta.urgent = true;
    }

    table treatment {
        actions = { expedite; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    apply {
        if (hdr.ipv4.dscp == DSCP_NETWORK_CONTROL) {
            treatment.apply();
        }
    }
}

#endif
