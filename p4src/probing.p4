// Probes that hosts send: NetBouncer's (Tan et al., NSDI 2019), which a switch takes out of IP-in-IP
// and so sends back, and SIMON's, which need nothing of a switch but to be left as they are.

#ifndef PROBING_P4
#define PROBING_P4

#include "headers.p4"

const bit<16> UDP_PORT_PROBE = 4799;

#define IS_PROBE(ipv4, ports) \
    (ports.isValid() && ports.dst == UDP_PORT_PROBE && ipv4.proto == PROTO_UDP \
     && ipv4.total_length == PROBE_BYTES)

// It comes before the ACL and the routes, which so judge what comes out as if a host had sent it.
// Only a probe for the tunnel's own source comes out. The rest find no route to this address.
control Bounce(inout headers_t hdr, inout metadata_t meta) {
    bool bounces = false;
    bit<32> own_address = 0;

    action off() {
    }

    action on(bit<32> address) {
        bounces = true;
        own_address = address;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        if (bounces && hdr.ipv4.dst == own_address
                && hdr.inner_ipv4.src == own_address && hdr.inner_ipv4.dst == hdr.ipv4.src) {
            hdr.ipv4 = hdr.inner_ipv4;
            hdr.ports = hdr.inner_ports;
            meta.ports = hdr.ports.src ++ hdr.ports.dst;
            hdr.inner_ipv4.setInvalid();
            hdr.inner_ports.setInvalid();
        }
    }
}

// Telemetry is to pass a probe by: its headers would lengthen it, and its sketches would take a
// bounce for the loss of one packet and the birth of another.
control Probing(inout headers_t hdr, inout metadata_t meta, out bool is_probe) {
    Bounce() bounce;
    bool enabled = false;

    action off() {
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        is_probe = false;
        mode.apply();
        if (enabled && !hdr.loss_tag.isValid() && !hdr.int_md.isValid()) {
            if (IS_PROBE(hdr.inner_ipv4, hdr.inner_ports)
                    && hdr.inner_ipv4.version == 4 && hdr.inner_ipv4.ihl == 5
                    && hdr.inner_ipv4.more_fragments == 0 && hdr.inner_ipv4.fragment_offset == 0) {
                is_probe = true;
                bounce.apply(hdr, meta);
            } else if (IS_PROBE(hdr.ipv4, hdr.ports)) {
                is_probe = true;
            }
        }
    }
}

#endif
