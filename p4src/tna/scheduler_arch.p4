// The scheduler's registers and arithmetic on Tofino. v1model/scheduler_arch.p4 offers the same
// controls, and those of the calendars that Tofino has no stages for.

#ifndef SCHEDULER_ARCH_P4
#define SCHEDULER_ARCH_P4

#include <arch.p4>
#include "../scheduler/types.p4"

// A stateful ALU has two inputs, the floor and the cost. So the reach is that of a ring of four.
const int<32> REACH = 3 << 16;

// For scheduler_shell.p4.
header booking_h {
    bit<8> origin;
    @padding bit<7> pad0;
    bool is_own;
    @padding bit<7> pad1;
    bool in_ring;
    @padding bit<7> pad2;
    bool nudges;
    bid_t bid;
}

struct round_t {
    bit<8> origin;
    MirrorId_t session;
    bit<16> port;
}

#define SCHEDULER_ARCH_HEADERS booking_h booking;
#define SCHEDULER_ARCH_METADATA round_t round;

// The controller lists each factor's products, for the high and the low bits of a length.
control ScaleLength(in bit<16> length, in bit<32> factor, inout bit<32> product) {
    bit<32> low_product = 0;

    action set_high(bit<32> value) {
        product = value;
    }

    action set_low(bit<32> value) {
        low_product = value;
    }

    table high {
        key = {
            factor: exact @name("factor");
            length[15:8]: exact @name("length");
        }
        actions = { set_high; NoAction; }
        const default_action = NoAction;
        size = 8192;
    }

    table low {
        key = {
            factor: exact @name("factor");
            length[7:0]: exact @name("length");
        }
        actions = { set_low; NoAction; }
        const default_action = NoAction;
        size = 8192;
    }

    action add() {
        product = product + low_product;
    }

    apply {
        high.apply();
        low.apply();
        add();
    }
}

control Dawn(in day_t day, out bid_t dawn) {
    Hash<bid_t>(HashAlgorithm_t.IDENTITY) identity;

    action widen() {
        dawn = identity.get({ day, 16w0 });
    }

    apply {
        widen();
    }
}

// No calendar here `steps`.
control LatestDay(in port_t port, in bool moves, in bool steps, in day_t wanted, inout day_t day) {
    Register<int<16>, port_t>(512) days;
    RegisterAction<int<16>, port_t, day_t>(days) move = {
        void apply(inout int<16> cell, out day_t result) {
            result = (day_t)cell;
            if ((int<16>)wanted - cell > 0) {
                cell = (int<16>)wanted;
            }
        }
    };
    RegisterAction<int<16>, port_t, day_t>(days) get = {
        void apply(inout int<16> cell, out day_t result) {
            result = (day_t)cell;
        }
    };

    action advance() {
        day = move.execute(port);
    }

    action read() {
        day = get.execute(port);
    }

    table access {
        key = { moves: ternary; }
        actions = { advance; read; }
        const entries = { true: advance; false: read; }
        size = 2;
    }

    apply {
        access.apply();
    }
}

control DayChange(in port_t port, in day_t day, inout bool changed) {
    Register<day_t, port_t>(512) days;
    RegisterAction<day_t, port_t, bool>(days) exchange = {
        void apply(inout day_t cell, out bool result) {
            result = cell != day;
            cell = day;
        }
    };

    apply {
        changed = exchange.execute(port);
    }
}

// It holds its deadline, which is in the past if it seems further off than a new one would be. The
// only timer here repeats, and nothing restarts it.
control Timer(in port_t port, in coarse_time_t now, in coarse_time_t later, in bool restarts,
              inout bool expired)(bool repeats) {
    Register<int<32>, port_t>(512) deadlines;
    RegisterAction<int<32>, port_t, bool>(deadlines) check = {
        void apply(inout int<32> deadline, out bool result) {
            result = false;
            if ((int<32>)now - deadline >= 0 || (int<32>)later - deadline < 0) {
                deadline = (int<32>)later;
                result = true;
            }
        }
    };

    apply {
        expired = check.execute(port);
    }
}

#endif
