// Sundial (Li et al., OSDI 2020), with the paper's failure handler in the data plane.
//
// Whether a message is valid depends on the state that it would replace, and Tofino reaches a
// register once in a pass. So one pass decides, and sends the whole new state round as a commit.
// The next stores it and passes the time on. If two commits cross, the older state may win, and
// its bound is as true as the other's.

#ifndef SUNDIAL_PROTOCOL_P4
#define SUNDIAL_PROTOCOL_P4

#include "clock.p4"
#include "link.p4"

// Ends a message that circles, as one can if a loop of links is longer than a time-out.
const bit<16> MAX_SYNC_HOPS = 512;

// A switch's part in the plan. One that has no backup parent is given its parent again.
struct role_t {
    bit<8> generation;  // a new one puts the switch in `first_mode`
    ClockMode first_mode;
    port_t parent;
    port_t backup_parent;
    bit<32> base;
    bit<32> backup_base;
    bit<32> hop_error;
    bit<32> own_root;  // what its messages say when it is the root
    bit<32> timeout;
    bit<32> election_timeout;  // both time-outs together; 0 unless it is the backup root
    bit<32> interval;
}

// Brings the stored state up to date with the role and the time.
control Refresh(in role_t role, in bit<32> now, in bool expired, inout clock_state_t state,
                out bool changed) {
    apply {
        changed = false;
        if (state.generation != role.generation) {
            changed = true;
            if (state.mode == ClockMode.EVICTED) {
                state.root = NO_ROOT;
            }
            // A root that stays one keeps its beat.
            if (state.mode != ClockMode.ROOT || role.first_mode != ClockMode.ROOT) {
                state.heard_at = now;
            }
            state.generation = role.generation;
            state.mode = role.first_mode;
        }
        if (expired && state.root != NO_ROOT) {
            changed = true;
            state.root = NO_ROOT;
            state.trusted = 0;
        }
    }
}

// Whether the wait that belongs to the present mode is over.
control Timer(in role_t role, in bit<32> now, in clock_state_t state, out bool overdue) {
    apply {
        bit<32> wait = role.timeout;
        if (state.mode == ClockMode.BACKUP) {
            wait = role.election_timeout;
        } else if (state.mode == ClockMode.ROOT) {
            wait = role.interval;
        }
        bit<32> silence = now - state.heard_at;
        bit<32> left = wait - silence;
        // A switch that has no time has none to give, and waits for its first message.
        bool waits = state.mode == ClockMode.ROOT
            || state.mode != ClockMode.EVICTED && state.root != NO_ROOT;
        overdue = left[31:31] == 1 && wait != 0 && waits;
    }
}

// Takes the time from a message of the parent that is being listened to, or finds it invalid.
control Synchronize(inout headers_t hdr, in bit<48> clock, in role_t role, in bit<32> delay,
                    in bit<32> drift, inout clock_state_t state) {
    apply {
        bit<48> offset = hdr.sundial.time - clock + (bit<48>)delay;
        bit<32> step = offset[31:0] - state.offset[31:0];
        bit<32> tolerance = GREATER(state.base, hdr.sundial.base) + drift;
        bit<32> room_above = tolerance - step;
        bit<32> room_below = tolerance + step;
        bool agrees = room_above[31:31] == 0 && room_below[31:31] == 0 && state.root != NO_ROOT;

        // Another root's time cannot be judged by this one's. It is taken on trial, with no bound.
        if (agrees || hdr.sundial.root != state.root) {
            bit<32> planned = role.base;
            if (state.mode == ClockMode.BACKUP) {
                planned = role.backup_base;
            }
            // After failures that the plan does not cover, the way may be longer than planned.
            state.base = GREATER(planned, hdr.sundial.base);
            state.offset = offset;
            state.synced_at = clock[31:0];
            state.heard_at = clock[31:0];
            state.root = hdr.sundial.root;
            state.trusted = (bit<8>)(bit<1>)agrees;
            hdr.sundial.hops = hdr.sundial.hops + 1;
        } else {
            // Figure 3.14: if the backup parent disagrees too, the broken clock is this one.
            if (state.mode == ClockMode.BACKUP && state.trusted == 0) {
                state.mode = ClockMode.EVICTED;
            } else {
                state.mode = ClockMode.BACKUP;
            }
            state.trusted = 0;
            hdr.sundial.root = NO_ROOT;
        }
    }
}

// Handles Sundial's messages, ticks and queries. A commit that names a root is passed on.
control Sundial(inout headers_t hdr, inout metadata_t meta, inout clock_state_t state) {
    MessageCheck() message_check;
    LinkDelay() link_delay;
    @name("drift") Drift() greatest_drift;
    ClockReading() reading;
    Refresh() refresh;
    Timer() timer;
    Synchronize() synchronize;

    role_t role = { 0, ClockMode.PRIMARY, 0, 0, 0, 0, 0, 0, 0, 0, 0 };

    action assign(bit<8> generation, bit<8> first_mode, port_t parent, port_t backup_parent,
                  bit<32> base, bit<32> backup_base, bit<32> hop_error, bit<32> own_root,
                  bit<32> timeout, bit<32> election_timeout, bit<32> interval) {
        role = { generation, (ClockMode)first_mode, parent, backup_parent, base, backup_base,
                 hop_error, own_root, timeout, election_timeout, interval };
    }

    table plan {
        actions = { assign; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    action report() {
        meta.forward = true;
        meta.egress_port = CPU_PORT;
    }

    // What the controller believes. Every check is shown to it until that is right.
    table known {
        key = { state.mode: exact @name("mode"); }
        actions = { NoAction; @defaultonly report; }
        const default_action = report;
        size = 4;
    }

    apply {
        plan.apply();
        bit<32> now = meta.clock[31:0];
        bit<32> check;
        message_check.apply(hdr.command.op, hdr.sundial, check);
        Op op = hdr.command.op;
        if (op == Op.SYNC || op == Op.DELAY_REQUEST || op == Op.DELAY_REPLY) {
            if (check != hdr.sundial.check) {
                op = Op.NONE;
                meta.drop_reason = DropReason.MALFORMED;
            }
        } else if (op == Op.CLOCK_COMMIT ? !meta.recirculated : meta.ingress_port != CPU_PORT) {
            op = Op.NONE;
            meta.drop_reason = DropReason.FOREIGN_HEADER;
        }
        meta.urgent = true;
        hdr.clock_state.setInvalid();

        bit<32> delay;
        link_delay.apply(hdr, meta, op, delay);
        bit<32> drift;
        bool expired;
        greatest_drift.apply(now - state.synced_at, drift, expired);
        bool changed;
        refresh.apply(role, now, expired, state, changed);
        reading.apply(hdr, meta, state, drift);
        bool overdue;
        timer.apply(role, now, state, overdue);

        // A message can show that the time-out is over before a tick does.
        bool is_tick = op == Op.CLOCK_TICK || op == Op.CLOCK_CHECK;
        bool from_parent = op == Op.SYNC && meta.ingress_port == role.parent;
        if (overdue && state.mode == ClockMode.PRIMARY && !from_parent) {
            changed = true;
            overdue = false;
            state.mode = ClockMode.BACKUP;
            state.base = GREATER(state.base, role.backup_base);
        }

        bool commit = false;
        if (op == Op.CLOCK_COMMIT) {
            hdr.command.op = Op.SYNC;
            hdr.sundial.time = state.offset;
            hdr.sundial.base = hdr.sundial.base + role.hop_error;
            meta.to_children = hdr.sundial.root != NO_ROOT;
        } else if (op == Op.SYNC) {
            commit = delay != 0 && hdr.sundial.hops < MAX_SYNC_HOPS
                && (state.mode == ClockMode.PRIMARY && from_parent
                    || state.mode == ClockMode.BACKUP && meta.ingress_port == role.backup_parent);
            if (commit) {
                synchronize.apply(hdr, meta.clock, role, delay, drift, state);
            }
        } else if (is_tick && overdue) {
            // The root's next message, or the backup root's first.
            commit = true;
            state.mode = ClockMode.ROOT;
            state.heard_at = now;
            hdr.sundial.root = role.own_root;
        } else if (is_tick && changed) {
            commit = true;
        } else if (op == Op.CLOCK_CHECK) {
            known.apply();
        }

        if (commit) {
            hdr.command.op = Op.CLOCK_COMMIT;
            hdr.clock_state = { state };
            meta.forward = true;
            meta.egress_port = RECIRCULATION_PORT;
        }
    }
}

#endif
