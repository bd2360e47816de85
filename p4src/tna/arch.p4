// Hashes, counters and registers on Tofino 1 and 2. v1model/arch.p4 offers the same controls.

#ifndef ARCH_P4
#define ARCH_P4

#include <core.p4>
#if __TARGET_TOFINO__ == 2
#include <t2na.p4>
const bit<9> CPU_PORT = 0;
#else
#include <tna.p4>
const bit<9> CPU_PORT = 192;
#endif
#include "../lib/types.p4"

// A stage has four stateful ALUs, which share memory enough for 16,384 pairs of words each.
const bit<32> FLOW_ROW_CELLS = 16384;
const bit<32> LOSS_ROW_CELLS = 16384;

#define DECLARE_PARSER_CHECKSUM Checksum() ipv4_checksum;
#define PARSER_CHECKSUM_ADD(header) ipv4_checksum.add(header);
#define PARSER_CHECKSUM_VERIFY(failed) failed = ipv4_checksum.verify();

// Moves bits across the boundaries of containers, which only a hash unit can.
#define REPACK(field, value) @in_hash { field = value; }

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

control Crc32OfOne(in bit<32> word, out bit<16> low, out bit<16> high) {
    Hash<bit<32>>(HashAlgorithm_t.CRC32) low_crc;
    Hash<bit<32>>(HashAlgorithm_t.CRC32) high_crc;

    action compute() {
        low = low_crc.get({ word })[15:0];
        high = high_crc.get({ word })[31:16];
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

#define ONE_HOT(n) n: select_bit(32w1 << n);
#define ONE_HOT_4(n) ONE_HOT(n) ONE_HOT((n + 1)) ONE_HOT((n + 2)) ONE_HOT((n + 3))

control FilterRow(in Op op, in cell_index_t index, in bit<5> position, out bit<1> seen)
                 (bit<32> size) {
    bit<32> one_hot = 0;
    bit<32> unseen = 0;

    action select_bit(bit<32> word) {
        one_hot = word;
    }

    // Tofino does not shift by a variable.
    table shift {
        key = { position: exact; }
        actions = { select_bit; }
        const entries = {
            ONE_HOT_4(0) ONE_HOT_4(4) ONE_HOT_4(8) ONE_HOT_4(12)
            ONE_HOT_4(16) ONE_HOT_4(20) ONE_HOT_4(24) ONE_HOT_4(28)
        }
    }

    Register<bit<32>, cell_index_t>(size) cells;
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) test_and_set = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = ~cell & one_hot;
            cell = cell | one_hot;
        }
    };
    RegisterAction<bit<32>, cell_index_t, void>(cells) zero = {
        void apply(inout bit<32> cell) {
            cell = 0;
        }
    };

    action add() {
        unseen = test_and_set.execute(index);
    }

    action clear() {
        zero.execute(index);
    }

    table access {
        key = { op: exact; }
        actions = { add; clear; }
        const entries = {
            Op.ADD: add;
            Op.CLEAR: clear;
        }
    }

    apply {
        shift.apply();
        access.apply();
        seen = 0;
        if (unseen == 0) {
            seen = 1;
        }
    }
}

// Two words of a cell, which `COMBINE` joins with an item's.
#define PAIR_CONTROL(Name, COMBINE)                                                            \
control Name(in Op op, in cell_index_t index, in bit<32> first, in bit<32> second,             \
             inout bit<32> word)(bit<32> size) {                                               \
    Register<pair_t, cell_index_t>(size) cells;                                                \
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
    action add() { combine.execute(index); }                                                   \
    action read() { word = get_first.execute(index); }                                         \
    action read_rest() { word = get_second.execute(index); }                                   \
    action clear() { zero.execute(index); }                                                    \
    table access {                                                                             \
        key = { op: exact; }                                                                   \
        actions = { add; read; read_rest; clear; }                                             \
        const entries = {                                                                      \
            Op.ADD: add; Op.READ: read; Op.READ_REST: read_rest; Op.CLEAR: clear;              \
        }                                                                                      \
    }                                                                                          \
    apply { access.apply(); }                                                                  \
}

PAIR_CONTROL(XorPair, ^)
PAIR_CONTROL(SumPair, +)

control SketchRow(in Op op, in cell_index_t index, in sketch_item_t item, inout cell_h reply)
                 (bit<32> size) {
    XorPair(size) addresses;
    XorPair(size) identity;
    SumPair(size) sums;

    apply {
        if (op == Op.READ || op == Op.READ_REST) {
            reply.setValid();
        }
        addresses.apply(op, index, item.key.src, item.key.dst, reply.addresses);
        identity.apply(op, index, item.key.ports, item.key.label, reply.identity);
        sums.apply(op, index, item.value, item.tally, reply.sums);
    }
}

#endif
