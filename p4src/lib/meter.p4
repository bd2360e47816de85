// The parts of LossRadar's meters. A slot is a port and one of its two banks.

#ifndef METER_P4
#define METER_P4

#include <arch.p4>
#include "../headers.p4"
#include "sketch.p4"

// Packets in each slot. The count is never reset, and wraps.
control PacketCount(in command_h command, in bool record, in slot_t slot, inout count_h reply) {
    Accumulator() packets;

    apply {
        slot_t index = slot;
        bit<16> amount = 0;
        if (command.isValid()) {
            index = command.index[9:0];
        } else if (record) {
            amount = 1;
        }
        if (command.isValid() && command.target == Target.LOSS_COUNTS) {
            reply.setValid();
        }
        packets.apply(index, amount, reply.packets);
    }
}

// A traffic digest for each slot, in a region of three rows that the controller sizes.
control Meter(inout headers_t hdr, in bit<32> ports, in loss_tag_h tag, in bool record,
              in slot_t slot)(Target target) {
    SketchHash() hasher;
    SketchRow(LOSS_ROW_CELLS) row0;
    SketchRow(LOSS_ROW_CELLS) row1;
    SketchRow(LOSS_ROW_CELLS) row2;

    sketch_hash_t hashes;
    Op op = Op.NONE;
    cell_index_t region_base = 0;
    cell_index_t index0 = 0;
    cell_index_t index1 = 0;
    cell_index_t index2 = 0;

    action region(cell_index_t base, cell_index_t mask) {
        op = Op.ADD;
        region_base = base;
        index0 = hashes.rows01[15:0] & mask;
        index1 = hashes.rows01[31:16] & mask;
        index2 = hashes.rows23[15:0] & mask;
    }

    table regions {
        key = { slot: exact @name("slot"); }
        actions = { region; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        sketch_item_t item;
        item.key = {
            hdr.ipv4.src, hdr.ipv4.dst, ports, tag.proto ++ tag.ttl ++ tag.bank ++ tag.serial
        };
        item.value = tag.time;
        item.tally = hdr.ipv4.id ++ 16w1;
        hasher.apply(item.key, 0, hashes);

        if (record) {
            regions.apply();
            index0 = index0 | region_base;
            index1 = index1 | region_base;
            index2 = index2 | region_base;
        } else if (hdr.command.isValid() && hdr.command.target == target) {
            op = hdr.command.op;
            index0 = hdr.command.index;
            index1 = hdr.command.index;
            index2 = hdr.command.index;
        }
        row0.apply(op, index0, item, hdr.cell0);
        row1.apply(op, index1, item, hdr.cell1);
        row2.apply(op, index2, item, hdr.cell2);
    }
}

#endif
