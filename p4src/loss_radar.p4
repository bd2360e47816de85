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

#ifdef WITH_BLACK_BOXES
#define METER_PORT meta.meter_port
#else
#define METER_PORT meta.ingress_port
#endif

control LossRadarIngress(inout headers_t hdr, inout metadata_t meta) {
    Accumulator() serials;
    FindSlot() find_slot_in;
    FindSlot() find_slot_out;
    PacketCount() sent;
    PacketCount() arrived;
    PacketCount() passed;
    LossMeter(Target.UPSTREAM_METER) upstream;
    LossMeter(Target.DOWNSTREAM_METER) downstream;

    bool enabled;
    bit<1> open_bank = 0;

    action off() {
        enabled = false;
    }

    action on(bit<1> bank) {
        enabled = true;
        open_bank = bank;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled) {
            // The serial number keeps apart packets that agree in 5-tuple and IP ID.
            bit<32> serial;
            serials.apply(0, 1, serial);
            bit<2> ttl = 3;
            if (hdr.ipv4.ttl[7:2] == 0) {
                ttl = hdr.ipv4.ttl[1:0];
            }
            loss_mark_t own_mark = { COARSE_FABRIC_CLOCK, 0 };
            REPACK(own_mark.label, hdr.ipv4.proto ++ ttl ++ open_bank ++ meta.syn ++ serial[19:0]);

            loss_mark_t mark;
            bit<1> bank;
            if (hdr.loss_tag.isValid()) {
                mark = { hdr.loss_tag.time, hdr.loss_tag.label };
                bank = meta.tag_bank;
            } else {
                mark = own_mark;
                bank = open_bank;
            }

            // A host has no meter to subtract from, so its port records the packets that did not
            // get through, where any other records those that did.
            bool record = false;
            bool leaving = false;
            if (enabled && hdr.ipv4.isValid()) {
                leaving = meta.forward;
                if (meta.forward || meta.drop_reason == DropReason.ACL) {
                    record = hdr.loss_tag.isValid();
                } else if (!hdr.loss_tag.isValid()) {
                    record = true;
                }
            }
            slot_t slot_in;
            find_slot_in.apply(hdr.command, METER_PORT, bank, slot_in);
            bool from_switch = enabled && hdr.ipv4.isValid() && hdr.loss_tag.isValid();
            arrived.apply(hdr.command, from_switch, slot_in, hdr.arrived);
            passed.apply(hdr.command, record, slot_in, hdr.passed);
            sketch_place_t place_in = { 0, 0, 0, 0, 0 };
            downstream.apply(hdr, meta.ports, mark, record, slot_in, place_in);

            slot_t slot_out;
            find_slot_out.apply(hdr.command, meta.egress_port, open_bank, slot_out);
            sent.apply(hdr.command, leaving, slot_out, hdr.sent);
            upstream.apply(hdr, meta.ports, own_mark, leaving, slot_out, meta.loss_place);
            if (leaving) {
                hdr.ethernet.ether_type = ETHERTYPE_LOSS_TAG;
                meta.tag_bank = open_bank;  // v1model's egress does not parse again
                hdr.loss_tag = { own_mark.time, own_mark.label };
            }
        }
    }
}

// A third meter, after the queue, sets its drops apart from a fault's. On a host's port it is the
// last, and the tag is removed.
control LossRadarEgress(inout headers_t hdr, inout metadata_t meta) {
    FindSlot() find_slot;
    PacketCount() dequeued;
    LossMeter(Target.EGRESS_METER) egress;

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
        IDLE_UNLESS(enabled) PLACED_EARLY {
            slot_t slot;
            find_slot.apply(hdr.command, meta.egress_port, meta.tag_bank, slot);
            dequeued.apply(hdr.command, hdr.loss_tag.isValid(), slot, hdr.dequeued);
            loss_mark_t mark = { hdr.loss_tag.time, hdr.loss_tag.label };
            egress.apply(hdr, meta.ports, mark, hdr.loss_tag.isValid(), slot, meta.loss_place);
            if (enabled && hdr.loss_tag.isValid()) {
                if (host_ports.apply().hit) {
                    hdr.ethernet.ether_type = ETHERTYPE_IPV4;
                    hdr.loss_tag.setInvalid();
                }
            }
        }
    }
}

#endif
