// FlowRadar's encoded flowset (Li et al., NSDI 2016): a flow filter, and a counting table of four
// rows. Each cell has 32 bits of the filter at the same index, so one sweep clears both.

#ifndef FLOW_RADAR_P4
#define FLOW_RADAR_P4

#include <arch.p4>
#include "headers.p4"
#include "lib/sketch.p4"

control FlowRadar(inout headers_t hdr, in metadata_t meta) {
    SketchHash() hasher;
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
            sketch_item_t item;
            item.key = { hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto };
            item.value = 1;
            item.tally = 1;
            sketch_hash_t hashes;
            hasher.apply(item.key, switch_salt, hashes);

            cell_index_t index0 = hashes.rows01[15:0] & cell_mask;
            cell_index_t index1 = hashes.rows01[31:16] & cell_mask;
            cell_index_t index2 = hashes.rows23[15:0] & cell_mask;
            cell_index_t index3 = hashes.rows23[31:16] & cell_mask;
            if (hdr.ipv4.isValid()) {
                op = Op.ADD;
                index0 = index0 | bank_base;
                index1 = index1 | bank_base;
                index2 = index2 | bank_base;
                index3 = index3 | bank_base;
            } else if (hdr.command.isValid() && hdr.command.target == Target.FLOWSET) {
                op = hdr.command.op;
                index0 = hdr.command.index;
                index1 = hdr.command.index;
                index2 = hdr.command.index;
                index3 = hdr.command.index;
            }

            bit<1> seen0;
            bit<1> seen1;
            bit<1> seen2;
            bit<1> seen3;
            filter0.apply(op, index0, hashes.spare[4:0], seen0);
            filter1.apply(op, index1, hashes.spare[12:8], seen1);
            filter2.apply(op, index2, hashes.spare[20:16], seen2);
            filter3.apply(op, index3, hashes.spare[28:24], seen3);
            if (seen0 == 1 && seen1 == 1 && seen2 == 1 && seen3 == 1) {
                // A known flow adds only to the packet counts.
                item.key = { 0, 0, 0, 0 };
                item.tally = 0;
            }

            row0.apply(op, index0, item, hdr.cell0);
            row1.apply(op, index1, item, hdr.cell1);
            row2.apply(op, index2, item, hdr.cell2);
            row3.apply(op, index3, item, hdr.cell3);
        }
    }
}

#endif
