// Hashes, counters and registers on v1model. tna/arch.p4 offers the same controls.
// Every index is too narrow to pass the end of its register, which BMv2 does not check.

#ifndef ARCH_P4
#define ARCH_P4

#include <core.p4>
#include <v1model.p4>
#include "../lib/types.p4"

const port_t CPU_PORT = 510;
const port_t TICKER_PORT = 0;
const bit<8> NO_FIELDS = 0;  // a field list
const bit<32> FLOW_ROW_CELLS = 65536;
const bit<32> LOSS_ROW_CELLS = 65536;

// v1model verifies checksums in a control of its own.
#define DECLARE_PARSER_CHECKSUM
#define PARSER_CHECKSUM_ADD(header)
#define PARSER_CHECKSUM_VERIFY(failed)

#define REPACK(field, value) field = value

// Marks a block that has no effect unless `condition` holds. Software saves time by skipping it.
#define IDLE_UNLESS(condition) if (condition)
#define PLACED_EARLY
#define RANGES(entries)
#define SPARED_UNLESS(condition) (condition)

#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

// From the top: tally, value, label, ports, dst, src.
header cell_h {
    bit<192> words;
}

control Crc32OfOne(in bit<32> word, in bit<16> mask, out bit<16> low, out bit<16> high) {
    apply {
        bit<32> result;
        hash(result, HashAlgorithm.crc32, 32w0, { word }, 33w0x100000000);
        low = result[15:0] & mask;
        high = result[31:16] & mask;
    }
}

control Crc32OfFive(in bit<32> a, in bit<32> b, in bit<32> c, in bit<32> d, in bit<32> e,
                    out bit<32> result) {
    apply {
        hash(result, HashAlgorithm.crc32, 32w0, { a, b, c, d, e }, 33w0x100000000);
    }
}

control DropCounter(in bit<8> reason)(bit<32> reasons) {
    counter(reasons, CounterType.packets) packets;

    apply {
        packets.count((bit<32>)reason);
    }
}

control Accumulator(in slot_t index, in bit<16> amount, out bit<32> total) {
    register<bit<32>>(1024) totals;

    action add() {
        totals.read(total, (bit<32>)index);
        total = total + (bit<32>)amount;
        totals.write((bit<32>)index, total);
    }

    apply {
        add();
    }
}

// Ticks since a port's last heartbeat.
control MissCounter(in port_t port, in Op op, out bit<8> missed) {
    register<bit<8>>(512) ticks;

    action miss() {
        ticks.read(missed, (bit<32>)port);
        missed = missed |+| 1;
        ticks.write((bit<32>)port, missed);
    }

    apply {
        missed = 0;
        if (op == Op.TICK) {
            miss();
        } else {
            ticks.write((bit<32>)port, 0);
        }
    }
}

// One bit in each byte.
control FilterPattern(in bit<32> hashed, out bit<32> pattern) {
    apply {
        pattern = (8w1 << hashed[11:9]) ++ (8w1 << hashed[8:6])
               ++ (8w1 << hashed[5:3]) ++ (8w1 << hashed[2:0]);
    }
}

// A row of a Bloom filter, in words of 32 bits. `unseen` gains the bits that the word lacked.
control FilterRow(in Op op, in cell_index_t base, in cell_index_t offset, in bit<32> pattern,
                  inout bit<32> unseen, inout filter_word_h reply)(bit<32> width) {
    register<bit<32>>(width) cells;
    cell_index_t index = base | offset;

    action test_and_set() {
        bit<32> word;
        cells.read(word, (bit<32>)index);
        unseen = unseen | (pattern & ~word);
        cells.write((bit<32>)index, word | pattern);
    }

    apply {
        if (op == Op.ADD) {
            test_and_set();
        } else if (op == Op.READ && reply.isValid()) {
            cells.read(reply.bits, (bit<32>)index);
        } else if (op == Op.CLEAR) {
            cells.write((bit<32>)index, 0);
        }
    }
}

// One wide register, since BMv2 pays by the cell and a cache by the line.
control SketchRow(in Op op, in cell_index_t base, in cell_index_t offset, in sketch_item_t item,
                  inout cell_h reply)(bit<32> width) {
    register<bit<192>>(width) cells;
    cell_index_t index = base | offset;

    action add() {
        bit<192> cell;
        cells.read(cell, (bit<32>)index);
        bit<128> key = item.key.label ++ item.key.ports ++ item.key.dst ++ item.key.src;
        bit<32> tally = cell[191:160] + item.tally;
        bit<32> value = cell[159:128] + item.value;
        cells.write((bit<32>)index, tally ++ value ++ (cell[127:0] ^ key));
    }

    apply {
        if (op == Op.ADD) {
            add();
        } else if (op == Op.READ && reply.isValid()) {
            cells.read(reply.words, (bit<32>)index);
        } else if (op == Op.CLEAR) {
            cells.write((bit<32>)index, 0);
        }
    }
}

#endif
