// The controller's probes. One meets the ACL and the routes like any packet, but it goes in the
// most urgent queue, no sketch records it, and it ends at the controller instead of at a host.

#ifndef PROBES_P4
#define PROBES_P4

#include "headers.p4"

const bit<24> PROBE_MACS = 0x02FAB2;  // a local address that begins so

struct probe_t {
    bool is_probe;
    bool is_routed;
    port_t next_port;
}

// Before forwarding.
control Probes(in headers_t hdr, in metadata_t meta, out probe_t probe) {
    action steer(port_t port) {
        probe = { true, false, port };
    }

    // At its first switch, the source MAC names the port that a routed probe is to try.
    action launch() {
        probe = { true, false, hdr.ethernet.src[8:0] };
    }

    action follow() {
        probe = { true, true, CPU_PORT };
    }

    table ways {
        key = {
            meta.ingress_port: exact @name("port");
            hdr.ethernet.dst: exact @name("mac");
        }
        actions = { steer; launch; follow; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        probe = { false, false, 0 };
        if (hdr.ethernet.dst[47:24] == PROBE_MACS) {
            ways.apply();
        }
    }
}

// After it. A route to a host has given the probe that host's MAC.
control ProbeExit(in headers_t hdr, inout metadata_t meta, in probe_t probe) {
    apply {
        meta.urgent = true;
        if (!probe.is_routed || hdr.ethernet.dst[47:24] != PROBE_MACS) {
            meta.egress_port = probe.next_port;
        }
    }
}

#endif
