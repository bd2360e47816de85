// The parts of LossRadar's meters. A slot is a port and one of its two banks.

#ifndef METER_P4
#define METER_P4

#include <arch.p4>
#include "../headers.p4"
#include "sketch.p4"

// What a loss tag carries.
struct loss_mark_t {
    coarse_time_t time;
    bit<32> label;
}

// The slot that a packet is in, or that a command asks for.
control FindSlot(in command_h command, in port_t port, in bit<1> bank, out slot_t slot) {
    apply {
        if (command.isValid()) {
            slot = command.index[9:0];
        } else {
            REPACK(slot, port ++ bank);
        }
    }
}

// Packets in each slot. The count is never reset, and wraps.
control PacketCount(in command_h command, in bool record, in slot_t slot, inout count_h reply) {
    Accumulator() packets;

    apply {
        bit<16> amount = 0;
        if (record) {
            amount = 1;
        }
        if (command.isValid() && command.target == Target.LOSS_COUNTS) {
            reply.setValid();
        }
        packets.apply(slot, amount, reply.packets);
    }
}

// A traffic digest for each slot, in a region of three rows that the controller sizes.
//
// The egress meter is given the `place` that the upstream one found, as a packet has the same key
// in both and their regions are the same size. Tofino 1 has too few hash units to find it again.
control LossMeter(inout headers_t hdr, in bit<32> ports, in loss_mark_t mark, in bool record,
                  in slot_t slot, inout sketch_place_t place)(Target target) {
    SketchPlace() locate;
    SketchRow(LOSS_ROW_CELLS) row0;
    SketchRow(LOSS_ROW_CELLS) row1;
    SketchRow(LOSS_ROW_CELLS) row2;

    Op op = Op.NONE;
    cell_index_t region_base = 0;
    cell_index_t region_mask = 0;

    action region(cell_index_t base, cell_index_t mask) {
        op = Op.ADD;
        region_base = base;
        region_mask = mask;
    }

    table regions {
        key = { slot: exact @name("slot"); }
        actions = { region; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        IDLE_UNLESS(record || hdr.command.isValid()) {
            // The downstream meter finds its cells while Tofino routes, before `record` is known.
            if (hdr.command.isValid()) {
                if (hdr.command.target == target) {
                    op = hdr.command.op;
                    region_base = hdr.command.index;
                }
            } else if (record || target == Target.DOWNSTREAM_METER) {
                regions.apply();
            }
            if (target != Target.EGRESS_METER) {
                locate.apply(hdr.ipv4.src, hdr.ipv4.dst, ports, mark.label, 0, region_mask, place);
            }
            if (target == Target.DOWNSTREAM_METER && op == Op.ADD && !record) {
                op = Op.NONE;
            }

            sketch_item_t item = {
                { hdr.ipv4.src, hdr.ipv4.dst, ports, mark.label }, mark.time, 1
            };
            item.tally[31:16] = hdr.ipv4.id;
            if (op == Op.READ || op == Op.READ_REST) {
                hdr.cell0.setValid();
                hdr.cell1.setValid();
                hdr.cell2.setValid();
            }
            row0.apply(op, region_base, place.row0, item, hdr.cell0);
            row1.apply(op, region_base, place.row1, item, hdr.cell1);
            row2.apply(op, region_base, place.row2, item, hdr.cell2);
        }
    }
}

#endif
