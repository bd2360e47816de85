// Hashes, counters and registers on Tofino 1 and 2. v1model/arch.p4 offers the same controls.

#ifndef ARCH_P4
#define ARCH_P4

#include <core.p4>
#if __TARGET_TOFINO__ == 2
#include <t2na.p4>
#else
#include <tna.p4>
#endif
#include "../lib/types.p4"

const port_t CPU_PORT = PCIE_CPU_PORT;
// In every pipe. It also recirculates.
#if __TARGET_TOFINO__ == 2
const bit<7> GENERATOR_PORT = 6;
#else
const bit<7> GENERATOR_PORT = 68;
#endif
const port_t RECIRCULATION_PORT = CPU_PORT[8:7] ++ GENERATOR_PORT;

// A stage has four stateful ALUs, which share memory enough for 16,384 pairs of words each. A
// profile may define other sizes.
#if defined(WITH_FLOW_RADAR) && !defined(FLOW_ROW_CELLS)
#define FLOW_ROW_CELLS 32768
#endif
#if defined(WITH_LOSS_RADAR) && !defined(LOSS_ROW_CELLS)
#define LOSS_ROW_CELLS 16384
#endif

#define DECLARE_PARSER_CHECKSUM Checksum() ipv4_checksum;
#define PARSER_CHECKSUM_ADD(header) ipv4_checksum.add(header);
#define PARSER_CHECKSUM_VERIFY(failed) failed = ipv4_checksum.verify();

// Moves bits across the boundaries of containers, which only a hash unit can.
#define REPACK(field, value) @in_hash { field = value; }

// Marks a block that has no effect unless `condition` holds, so Tofino runs it for every packet.
// Under an `if`, it would keep every table outside it from the stages that it spans.
#define IDLE_UNLESS(condition)
// The same, for a part of a condition that would cost a stage to wait for.
#define SPARED_UNLESS(condition) true

// A range takes several rows of TCAM, for which a table has room only if it asks.
#define RANGES(entries) @entries_with_ranges(entries)

#define GREATER(a, b) max(a, b)
#define LESSER(a, b) min(a, b)

// Gives a block's tables the first pick of each stage. Left to itself, the compiler serves the
// longest chain of dependencies first, and leaves the early stages' stateful ALUs idle.
#define PLACED_EARLY @stage(0)

// An ALU gives out one word, so a cell takes two reads: READ gives src, ports and value, and
// READ_REST gives dst, label and tally.
header cell_h {
    bit<32> addresses;
    bit<32> identity;
    bit<32> sums;
}

struct pair_t {
    bit<32> first;
    bit<32> second;
}

control Crc32OfOne(in bit<32> word, in bit<16> mask, out bit<16> low, out bit<16> high) {
    Hash<bit<32>>(HashAlgorithm_t.CRC32) low_crc;
    Hash<bit<32>>(HashAlgorithm_t.CRC32) high_crc;

    action compute() {
        low = low_crc.get({ word })[15:0] & mask;
        high = high_crc.get({ word })[31:16] & mask;
    }

    apply {
        compute();
    }
}

control Crc32OfFive(in bit<32> a, in bit<32> b, in bit<32> c, in bit<32> d, in bit<32> e,
                    out bit<32> result) {
    Hash<bit<32>>(HashAlgorithm_t.CRC32) crc;

    action compute() {
        result = crc.get({ a, b, c, d, e });
    }

    apply {
        compute();
    }
}

control DropCounter(in bit<8> reason)(bit<32> reasons) {
    Counter<bit<64>, bit<8>>(reasons, CounterType_t.PACKETS) packets;

    apply {
        packets.count(reason);
    }
}

control Accumulator(in slot_t index, in bit<16> amount, out bit<32> total) {
    Register<bit<32>, slot_t>(1024) totals;
    RegisterAction<bit<32>, slot_t, bit<32>>(totals) add = {
        void apply(inout bit<32> cell, out bit<32> result) {
            cell = cell + (bit<32>)amount;
            result = cell;
        }
    };

    apply {
        total = add.execute(index);
    }
}

control MissCounter(in port_t port, in Op op, out bit<8> missed) {
    Register<bit<8>, port_t>(512) ticks;
    RegisterAction<bit<8>, port_t, bit<8>>(ticks) update = {
        void apply(inout bit<8> cell, out bit<8> result) {
            if (op == Op.TICK) {
                cell = cell |+| 1;
            } else {
                cell = 0;
            }
            result = cell;
        }
    };

    apply {
        missed = update.execute(port);
    }
}

// An offset has no bit in common with its base, so the hash unit's XOR adds them at no cost.
#define DECLARE_INDEX Hash<cell_index_t>(HashAlgorithm_t.XOR16) joined;
#define INDEX joined.get({ base, offset })

#define TWO_BITS(high, low) (high * 8 + low): choose(16w256 << high | 16w1 << low);
#define TWO_BITS_8(high)                                                                       \
    TWO_BITS(high, 0) TWO_BITS(high, 1) TWO_BITS(high, 2) TWO_BITS(high, 3)                    \
    TWO_BITS(high, 4) TWO_BITS(high, 5) TWO_BITS(high, 6) TWO_BITS(high, 7)

// Tofino does not shift by a variable.
control HalfPattern(in bit<6> hashed, out bit<16> pattern) {
    action choose(bit<16> bits) {
        pattern = bits;
    }

    table shifts {
        key = { hashed: ternary; }
        actions = { choose; }
        const entries = {
            TWO_BITS_8(0) TWO_BITS_8(1) TWO_BITS_8(2) TWO_BITS_8(3)
            TWO_BITS_8(4) TWO_BITS_8(5) TWO_BITS_8(6) TWO_BITS_8(7)
        }
        size = 64;
    }

    apply {
        shifts.apply();
    }
}

control FilterPattern(in bit<32> hashed, out bit<32> pattern) {
    HalfPattern() low;
    HalfPattern() high;

    apply {
        low.apply(hashed[5:0], pattern[15:0]);
        high.apply(hashed[11:6], pattern[31:16]);
    }
}

control FilterRow(in Op op, in cell_index_t base, in cell_index_t offset, in bit<32> pattern,
                  inout bit<32> unseen, inout filter_word_h reply)(bit<32> width) {
    DECLARE_INDEX
    Register<bit<32>, cell_index_t>(width) cells;
    @reduction_or_group("unseen")  // so that all rows answer in one stage
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) test_and_set = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = ~cell & pattern;
            cell = cell | pattern;
        }
    };
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) get = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = cell;
        }
    };
    RegisterAction<bit<32>, cell_index_t, void>(cells) zero = {
        void apply(inout bit<32> cell) {
            cell = 0;
        }
    };

    action add() {
        unseen = unseen | test_and_set.execute(INDEX);
    }

    action read() {
        reply.bits = get.execute(INDEX);
    }

    action clear() {
        zero.execute(INDEX);
    }

    table access {
        key = { op: ternary; }
        actions = { add; read; clear; }
        const entries = {
            Op.ADD: add;
            Op.READ: read;
            Op.CLEAR: clear;
        }
        size = 3;
    }

    apply {
        access.apply();
    }
}

// Two words of a cell, which `COMBINE` joins with an item's. Stateful ALUs are what runs out, so
// these tables take one as soon as they can.
#define PAIR_CONTROL(Name, COMBINE)                                                            \
control Name(in Op op, in cell_index_t base, in cell_index_t offset, in bit<32> first,         \
             in bit<32> second, inout bit<32> word)(bit<32> width) {                            \
    DECLARE_INDEX                                                                              \
    Register<pair_t, cell_index_t>(width) cells;                                                \
    RegisterAction<pair_t, cell_index_t, void>(cells) combine = {                              \
        void apply(inout pair_t cell) {                                                        \
            cell.first = cell.first COMBINE first;                                             \
            cell.second = cell.second COMBINE second;                                          \
        }                                                                                      \
    };                                                                                         \
    RegisterAction<pair_t, cell_index_t, bit<32>>(cells) get_first = {                         \
        void apply(inout pair_t cell, out bit<32> result) { result = cell.first; }             \
    };                                                                                         \
    RegisterAction<pair_t, cell_index_t, bit<32>>(cells) get_second = {                        \
        void apply(inout pair_t cell, out bit<32> result) { result = cell.second; }            \
    };                                                                                         \
    RegisterAction<pair_t, cell_index_t, void>(cells) zero = {                                 \
        void apply(inout pair_t cell) { cell = { 0, 0 }; }                                     \
    };                                                                                         \
    action add() { combine.execute(INDEX); }                                                   \
    action read() { word = get_first.execute(INDEX); }                                         \
    action read_rest() { word = get_second.execute(INDEX); }                                   \
    action clear() { zero.execute(INDEX); }                                                    \
    @placement_priority(1) table access {                                                      \
        key = { op: ternary; }                                                                 \
        actions = { add; read; read_rest; clear; }                                             \
        const entries = {                                                                      \
            Op.ADD: add; Op.READ: read; Op.READ_REST: read_rest; Op.CLEAR: clear;              \
        }                                                                                      \
        size = 4;                                                                              \
    }                                                                                          \
    apply { access.apply(); }                                                                  \
}

PAIR_CONTROL(XorPair, ^)
PAIR_CONTROL(SumPair, +)

control SketchRow(in Op op, in cell_index_t base, in cell_index_t offset, in sketch_item_t item,
                  inout cell_h reply)(bit<32> width) {
    XorPair(width) addresses;
    XorPair(width) identity;
    SumPair(width) sums;

    apply {
        addresses.apply(op, base, offset, item.key.src, item.key.dst, reply.addresses);
        identity.apply(op, base, offset, item.key.ports, item.key.label, reply.identity);
        sums.apply(op, base, offset, item.value, item.tally, reply.sums);
    }
}

#endif
