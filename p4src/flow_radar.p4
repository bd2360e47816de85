// FlowRadar's encoded flowset (Li et al., NSDI 2016): a flow filter, and a counting table of four
// rows. Each cell has 32 bits of the filter at the same index, so one sweep clears both.

#ifndef FLOW_RADAR_P4
#define FLOW_RADAR_P4

#include <arch.p4>
#include "headers.p4"
#include "lib/sketch.p4"

control FlowRadar(inout headers_t hdr, in metadata_t meta) {
    SketchPlace() locate;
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
        if (enabled) {
            Op op = Op.NONE;
            if (hdr.ipv4.isValid()) {
                op = Op.ADD;
            } else if (hdr.command.isValid() && hdr.command.target == Target.FLOWSET) {
                op = hdr.command.op;
                bank_base = hdr.command.index;
                cell_mask = 0;
            }

            sketch_item_t item = { { hdr.ipv4.src, hdr.ipv4.dst, meta.ports, 0 }, 1, 1 };
            item.key.label[7:0] = hdr.ipv4.proto;
            sketch_place_t place;
            locate.apply(item.key, switch_salt, bank_base, cell_mask, place);

            bit<1> seen0;
            bit<1> seen1;
            bit<1> seen2;
            bit<1> seen3;
            filter0.apply(op, place.row0, place.spare[4:0], seen0);
            filter1.apply(op, place.row1, place.spare[12:8], seen1);
            filter2.apply(op, place.row2, place.spare[20:16], seen2);
            filter3.apply(op, place.row3, place.spare[28:24], seen3);
            if (seen0 == 1 && seen1 == 1 && seen2 == 1 && seen3 == 1) {
                // A known flow adds only to the packet counts.
                item.key = { 0, 0, 0, 0 };
                item.tally = 0;
            }

            row0.apply(op, place.row0, item, hdr.cell0);
            row1.apply(op, place.row1, item, hdr.cell1);
            row2.apply(op, place.row2, item, hdr.cell2);
            row3.apply(op, place.row3, item, hdr.cell3);
        }
    }
}

#endif
