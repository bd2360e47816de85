// For experiments: a switch that forgets or mistakes where a packet was going, and tells nobody.

#ifndef FAULTS_P4
#define FAULTS_P4

#include "headers.p4"

control Faults(in headers_t hdr, inout metadata_t meta) {
    action swallow() {
        meta.forward = false;
    }

    action misroute(port_t port) {
        meta.egress_port = port;
    }

    table destinations {
        key = { hdr.ipv4.dst: exact @name("dst"); }
        actions = { swallow; misroute; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        if (hdr.ipv4.isValid()) {
            destinations.apply();
        }
    }
}

#endif
