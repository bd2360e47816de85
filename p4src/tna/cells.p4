// Rows of words for the building blocks. v1model/cells.p4 says what each does.

#ifndef CELLS_P4
#define CELLS_P4

#include <arch.p4>

control Exchange(in cell_index_t index, in bit<32> value, out bit<32> before)(bit<32> size) {
    Register<bit<32>, cell_index_t>(size) cells;
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) exchange = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = cell;
            cell = value;
        }
    };

    apply {
        before = exchange.execute(index);
    }
}

control Latch(in cell_index_t index, in bool write, in bit<32> value, out bit<32> after)(
        bit<32> size) {
    Register<bit<32>, cell_index_t>(size) cells;
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) set = {
        void apply(inout bit<32> cell, out bit<32> result) {
            cell = value;
            result = cell;
        }
    };
    RegisterAction<bit<32>, cell_index_t, bit<32>>(cells) get = {
        void apply(inout bit<32> cell, out bit<32> result) {
            result = cell;
        }
    };

    apply {
        if (write) {
            after = set.execute(index);
        } else {
            after = get.execute(index);
        }
    }
}

struct offer_t {
    bit<8> choice;
    bit<8> cost;
}

control RunningMinimum(in bit<8> index, in bool is_offer, in bit<8> choice, in bit<8> cost,
                       out bit<8> best) {
    Register<offer_t, bit<8>>(256) cells;
    RegisterAction<offer_t, bit<8>, void>(cells) offer = {
        void apply(inout offer_t cell) {
            if (cost <= cell.cost || choice == cell.choice) {
                cell = { choice, cost };
            }
        }
    };
    RegisterAction<offer_t, bit<8>, bit<8>>(cells) get = {
        void apply(inout offer_t cell, out bit<8> result) {
            result = cell.choice;
        }
    };

    apply {
        best = choice;
        if (is_offer) {
            offer.execute(index);
        } else {
            best = get.execute(index);
        }
    }
}

// The filter has a clock of its own, and takes its time constant from the driver, not `decay`.
control DecayingSum(in cell_index_t index, in bit<16> amount, in bit<48> clock, in bit<32> decay,
                    out bit<32> sum)(bit<32> size) {
    Lpf<bit<32>, cell_index_t>(size) filters;

    apply {
        sum = filters.execute((bit<32>)amount, index);
    }
}

#endif
