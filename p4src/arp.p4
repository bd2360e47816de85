// Every other address is reached through the switch, so it answers for all of them.

#ifndef ARP_P4
#define ARP_P4

#include "headers.p4"

const bit<16> ARP_ETHERNET = 1;
const bit<16> ARP_REQUEST = 1;
const bit<16> ARP_REPLY = 2;

control ProxyArp(inout headers_t hdr, inout metadata_t meta) {
    action ignore() {
        meta.drop_reason = DropReason.ARP_IGNORED;
    }

    action reply() {
        hdr.ethernet.dst = hdr.arp.sender_mac;
        hdr.ethernet.src = ROUTER_MAC;
        hdr.arp.op = ARP_REPLY;
        hdr.arp.target_mac = hdr.arp.sender_mac;
        hdr.arp.sender_mac = ROUTER_MAC;
        bit<32> wanted = hdr.arp.target_ip;
        hdr.arp.target_ip = hdr.arp.sender_ip;
        hdr.arp.sender_ip = wanted;
        meta.forward = true;
        meta.egress_port = meta.ingress_port;
    }

    table requests {
        key = {
            hdr.arp.hardware_type: ternary;
            hdr.arp.protocol_type: ternary;
            hdr.arp.op: ternary;
            hdr.arp.sender_ip: ternary;
        }
        actions = { reply; ignore; }
        const entries = {
            (_, _, _, 0): ignore;  // a probe for a clash (RFC 5227)
            (ARP_ETHERNET, ETHERTYPE_IPV4, ARP_REQUEST, _): reply;
        }
        const default_action = ignore;
    }

    apply {
        if (hdr.arp.sender_ip == hdr.arp.target_ip) {
            ignore();
        } else {
            requests.apply();
        }
    }
}

#endif
