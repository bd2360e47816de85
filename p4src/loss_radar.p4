// LossRadar (Li et al., CoNEXT 2016). A packet is recorded upstream at the end of one switch's
// ingress, and downstream at the end of the next one's, so a pair of meters covers a queue, a
// link and a pipeline. Four counts along that way tell in which of the three packets were lost:
//
//     sent -> queue -> dequeued -> link -> arrived -> ingress -> passed

#ifndef LOSS_RADAR_P4
#define LOSS_RADAR_P4

#include <arch.p4>
#include "headers.p4"
#include "lib/meter.p4"

control LossRadarIngress(inout headers_t hdr, in metadata_t meta) {
    Accumulator() serials;
    PacketCount() sent;
    PacketCount() arrived;
    PacketCount() passed;
    Meter(Target.UPSTREAM_METER) upstream;
    Meter(Target.DOWNSTREAM_METER) downstream;

    bool enabled;
    loss_tag_h own_tag = { 0, 0, 0, 0, 0 };

    action off() {
        enabled = false;
    }

    action on(bit<1> bank) {
        enabled = true;
        own_tag.bank = bank;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        if (enabled) {
            // The serial number keeps apart packets that agree in 5-tuple and IP ID.
            bit<32> serial;
            serials.apply(0, 1, serial);
            own_tag.serial = serial[20:0];
            own_tag.time = COARSE(meta.clock);
            own_tag.proto = hdr.ipv4.proto;
            own_tag.ttl = 3;
            if (hdr.ipv4.ttl[7:2] == 0) {
                own_tag.ttl = hdr.ipv4.ttl[1:0];
            }

            // A host has no meter to subtract from, so its port records the packets that did not
            // get through, where any other records those that did.
            bool from_switch = hdr.ipv4.isValid() && hdr.loss_tag.isValid();
            bool not_lost = meta.forward || meta.drop_reason == DropReason.ACL;
            bool record = false;
            if (from_switch) {
                record = not_lost;
            } else if (hdr.ipv4.isValid()) {
                hdr.loss_tag = own_tag;
                record = !not_lost;
            }
            slot_t slot_in = meta.ingress_port ++ hdr.loss_tag.bank;
            arrived.apply(hdr.command, from_switch, slot_in, hdr.arrived);
            passed.apply(hdr.command, record, slot_in, hdr.passed);
            downstream.apply(hdr, meta.ports, hdr.loss_tag, record, slot_in);

            bool leaving = hdr.ipv4.isValid() && meta.forward;
            slot_t slot_out = meta.egress_port ++ own_tag.bank;
            sent.apply(hdr.command, leaving, slot_out, hdr.sent);
            upstream.apply(hdr, meta.ports, own_tag, leaving, slot_out);
            if (leaving) {
                hdr.ethernet.ether_type = ETHERTYPE_LOSS_TAG;
                hdr.loss_tag = own_tag;
            }
        }
    }
}

// On a host's port, egress stands in for the downstream meter, and removes the tag.
control LossRadarEgress(inout headers_t hdr, in metadata_t meta) {
    PacketCount() dequeued;
    Meter(Target.LAST_HOP_METER) last_hop;

    bool enabled;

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

    table host_ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        mode.apply();
        if (enabled) {
            slot_t slot = meta.egress_port ++ hdr.loss_tag.bank;
            dequeued.apply(hdr.command, hdr.loss_tag.isValid(), slot, hdr.dequeued);

            bool to_host = false;
            if (hdr.loss_tag.isValid()) {
                if (host_ports.apply().hit) {
                    to_host = true;
                }
            }
            if (to_host || hdr.command.isValid()) {
                last_hop.apply(hdr, meta.ports, hdr.loss_tag, to_host, slot);
            }
            if (to_host) {
                hdr.ethernet.ether_type = ETHERTYPE_IPV4;
                hdr.loss_tag.setInvalid();
            }
        }
    }
}

#endif
