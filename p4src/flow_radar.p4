// FlowRadar's encoded flowset (Li et al., NSDI 2016): a flow filter, and a counting table of four
// rows. Each cell has 32 bits of the filter at the same index, so one sweep clears both.
// p4fabric/flows/flowset.py does the same.

#ifndef FLOW_RADAR_P4
#define FLOW_RADAR_P4

#include <arch.p4>
#include "headers.p4"
#include "lib/sketch.p4"

control FlowRadar(inout headers_t hdr, in metadata_t meta) {
    SketchPlace() locate;
    FilterPattern() choose_bits;
    FilterRow(FLOW_ROW_CELLS) filter0;
    FilterRow(FLOW_ROW_CELLS) filter1;
    FilterRow(FLOW_ROW_CELLS) filter2;
    FilterRow(FLOW_ROW_CELLS) filter3;
    SketchRow(FLOW_ROW_CELLS) row0;
    SketchRow(FLOW_ROW_CELLS) row1;
    SketchRow(FLOW_ROW_CELLS) row2;
    SketchRow(FLOW_ROW_CELLS) row3;

    bool enabled;
    cell_index_t bank_base = 0;
    cell_index_t cell_mask = 0;
    bit<32> switch_salt = 0;

    action off() {
        enabled = false;
    }

    action on(cell_index_t base, cell_index_t mask, bit<32> salt) {
        enabled = true;
        bank_base = base;
        cell_mask = mask;
        switch_salt = salt;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled) {
            Op op = Op.NONE;
            Op filter_op = Op.NONE;
            if (enabled && hdr.ipv4.isValid()) {
                op = Op.ADD;
                filter_op = Op.ADD;
            } else if (hdr.command.isValid()) {
                bank_base = hdr.command.index;
                cell_mask = 0;
                if (hdr.command.target == Target.FLOW_FILTER) {
                    filter_op = hdr.command.op;
                } else if (hdr.command.target == Target.FLOWSET) {
                    op = hdr.command.op;
                    if (hdr.command.op == Op.CLEAR) {
                        filter_op = Op.CLEAR;
                    }
                }
            }

            if (op == Op.READ || op == Op.READ_REST) {
                hdr.cell0.setValid();
                hdr.cell1.setValid();
                hdr.cell2.setValid();
                hdr.cell3.setValid();
            } else if (filter_op == Op.READ) {
                hdr.filter0.setValid();
                hdr.filter1.setValid();
                hdr.filter2.setValid();
                hdr.filter3.setValid();
            }

            sketch_item_t item = { { hdr.ipv4.src, hdr.ipv4.dst, meta.ports, 0 }, 1, 1 };
            item.key.label[7:0] = hdr.ipv4.proto;
            sketch_place_t place;
            locate.apply(hdr.ipv4.src, hdr.ipv4.dst, meta.ports, item.key.label, switch_salt,
                         cell_mask, place);

            // Every packet adds this check, which shows up those counted to the wrong flow.
            item.tally[31:16] = place.spare[31:16];

            bit<32> pattern;
            bit<32> unseen = 0;
            choose_bits.apply(place.spare, pattern);
            filter0.apply(filter_op, bank_base, place.row0, pattern, unseen, hdr.filter0);
            filter1.apply(filter_op, bank_base, place.row1, pattern, unseen, hdr.filter1);
            filter2.apply(filter_op, bank_base, place.row2, pattern, unseen, hdr.filter2);
            filter3.apply(filter_op, bank_base, place.row3, pattern, unseen, hdr.filter3);
            if (unseen == 0) {
                // A known flow adds only to the packet counts.
                item.key = { 0, 0, 0, 0 };
                item.tally[15:0] = 0;
            }

            row0.apply(op, bank_base, place.row0, item, hdr.cell0);
            row1.apply(op, bank_base, place.row1, item, hdr.cell1);
            row2.apply(op, bank_base, place.row2, item, hdr.cell2);
            row3.apply(op, bank_base, place.row3, item, hdr.cell3);
        }
    }
}

#endif
