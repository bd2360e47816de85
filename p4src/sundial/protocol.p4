// Sundial (Li et al., OSDI 2020), with the paper's failure handler in the data plane.
//
// Whether a message is valid depends on the state that it would replace, and Tofino reaches a
// register once in a pass. So one pass decides, and sends the whole new state round as a commit.
// The next stores it and passes the time on. If two commits cross, the older state may win, and
// its bound is as true as the other's.
//
// Each action is one operation on a field, as a stage of Tofino's is. Copies part the times, the
// waits and the bounds, since an operation's fields must share a group of 16 containers.

#ifndef SUNDIAL_PROTOCOL_P4
#define SUNDIAL_PROTOCOL_P4

#include "clock.p4"
#include "link.p4"

// Ends a message that circles, as one can if a loop of links is longer than a time-out.
#define HAS_HOPS_LEFT(message) (message.hops[15:9] == 0)

// A switch's part in the plan. One that has no backup parent is given its parent again.
struct role_t {
    bit<8> generation;  // a new one puts the switch in `first_mode`
    bit<8> first_mode;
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
control Refresh(in role_t role, in bit<32> now, in bit<32> age, inout clock_state_h state,
                inout bool changed) {
    apply {
        if (HAS_EXPIRED(age) && state.root != NO_ROOT) {
            changed = true;
            state.root = NO_ROOT;
            state.trusted = 0;
        }
        if (state.generation != role.generation) {
            if (state.mode == MODE(EVICTED)) {
                state.root = NO_ROOT;
            }
            // A root that stays one keeps its beat.
            if (state.mode != MODE(ROOT) || role.first_mode != MODE(ROOT)) {
                state.heard_at = now;
            }
            changed = true;
            state.generation = role.generation;
            state.mode = role.first_mode;
        }
    }
}

// The wait that belongs to the present mode, and what is left of it. A wait of 0 never ends.
struct timer_t {
    bit<32> wait;
    bit<32> left;
}
#define IS_OVERDUE(timer) (timer.left[31:31] == 1 && timer.wait != 0)

control ModeTimer(in role_t role, in bit<32> now, in clock_state_h state, inout timer_t timer) {
    bit<32> silence;

    action measure_silence() {
        silence = now - state.heard_at;
    }

    action count_down() {
        timer.left = timer.wait - silence;
    }

    apply {
        measure_silence();
        // A switch that has no time has none to give, and waits for its first message.
        if (state.mode == MODE(ROOT)) {
            timer.wait = role.interval;
        } else if (state.root != NO_ROOT && state.mode == MODE(PRIMARY)) {
            timer.wait = role.timeout;
        } else if (state.root != NO_ROOT && state.mode == MODE(BACKUP)) {
            timer.wait = role.election_timeout;
        }
        count_down();
    }
}

// Takes the time from a message of the parent that is being listened to, or finds it invalid.
// `step` is how far that would move this clock.
control Synchronize(inout sundial_h message, in bit<32> now, in role_t role, in bit<32> step,
                    in bit<32> drift, inout clock_state_h state) {
    bit<32> above;
    bit<32> below;
    bit<32> tolerance;
    bit<32> base;

    action measure() {
        above = drift - step;
        below = drift + step;
        tolerance = GREATER(state.base, message.base);
    }

    action allow() {
        above = above + tolerance;
        below = below + tolerance;
    }

    action follow(bit<8> trusted) {
        state.offset = message.time;
        state.synced_at = now;
        state.heard_at = now;
        state.base = base;
        state.root = message.root;
        state.trusted = trusted;
        message.hops = message.hops + 1;
    }

    action reject(bit<8> mode) {
        state.mode = mode;
        state.trusted = 0;
        message.root = NO_ROOT;
    }

    apply {
        measure();
        // After failures that the plan does not cover, the way may be longer than planned.
        if (state.mode == MODE(BACKUP)) {
            base = GREATER(role.backup_base, message.base);
        } else {
            base = GREATER(role.base, message.base);
        }
        allow();
        if (above[31:31] == 0 && below[31:31] == 0 && state.root != NO_ROOT) {
            follow(1);
        } else if (message.root != state.root) {
            // Another root's time cannot be judged by this one's. It is on trial, with no bound.
            follow(0);
        } else if (state.mode == MODE(BACKUP) && state.trusted == 0) {
            // Figure 3.14: if the backup parent disagrees too, the broken clock is this one.
            reject(MODE(EVICTED));
        } else {
            reject(MODE(BACKUP));
        }
    }
}

// Handles Sundial's messages, ticks and queries. A commit that names a root is passed on.
control Sundial(inout headers_t hdr, inout metadata_t meta) {
    @name("state") StoredState() cells;
    MessageCheck() message_check;
    TimeDecrease() take_clock;
    LinkDelay() link_delay;
    @name("drift") Drift() greatest_drift;
    ClockReading() reading;
    Refresh() refresh;
    ModeTimer() mode_timer;
    CopyApart() take_step;
    Synchronize() synchronize;

    role_t role = { 0, MODE(PRIMARY), 0, 0, 0, 0, 0, 0, 0, 0, 0 };
    bit<32> now;
    bit<32> age;
    bit<32> round_trip;
    bit<32> difference;
    bit<32> step;

    action assign(bit<8> generation, bit<8> first_mode, port_t parent, port_t backup_parent,
                  bit<32> base, bit<32> backup_base, bit<32> hop_error, bit<32> own_root,
                  bit<32> timeout, bit<32> election_timeout, bit<32> interval) {
        role = { generation, first_mode, parent, backup_parent, base, backup_base, hop_error,
                 own_root, timeout, election_timeout, interval };
    }

    table plan {
        actions = { assign; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    action send(in port_t port) {
        meta.forward = true;
        meta.egress_port = port;
    }

    action report() {
        send(CPU_PORT);
        hdr.clock_state.setInvalid();
    }

    // What the controller believes. Every check is shown to it until that is right.
    table known {
        key = { hdr.clock_state.mode: exact @name("mode"); }
        actions = { NoAction; @defaultonly report; }
        const default_action = report;
        size = 4;
    }

    action begin() {
        hdr.clock_state.setValid();
        meta.urgent = true;
        REPACK(now, meta.clock[31:0]);
        round_trip = meta.clock[31:0] - hdr.sundial.time[31:0];
    }

    action refuse(DropReason reason) {
        hdr.command.op = Op.NONE;
        meta.drop_reason = reason;
    }

    action measure_age() {
        age = now - hdr.clock_state.synced_at;
    }

    action compare_offsets() {
        difference = hdr.sundial.time[31:0] - meta.clock_offset[31:0];
        hdr.clock_state.offset = meta.clock_offset;
    }

    action commit() {
        hdr.command.op = Op.CLOCK_COMMIT;
        send(RECIRCULATION_PORT);
    }

    action answer(in Op op, in port_t port) {
        hdr.command.op = op;
        hdr.clock_state.setInvalid();
        send(port);
    }

    apply {
        plan.apply();
        bit<32> check;
        message_check.apply(hdr.command.op, hdr.sundial, check);
        begin();
        cells.apply(meta.commits, hdr.clock_state);
        take_clock.apply(hdr.sundial.time, meta.clock);
        if (hdr.command.op == Op.SYNC || hdr.command.op == Op.DELAY_REQUEST
                || hdr.command.op == Op.DELAY_REPLY) {
            if (check != hdr.sundial.check) {
                refuse(DropReason.MALFORMED);
            }
        } else if (!meta.commits
                   && (hdr.command.op == Op.CLOCK_COMMIT || meta.ingress_port != CPU_PORT)) {
            refuse(DropReason.FOREIGN_HEADER);
        }
        bool from_parent = hdr.command.op == Op.SYNC && meta.ingress_port == role.parent;

        bit<32> delay;
        link_delay.apply(hdr, meta, round_trip, delay);
        compare_offsets();
        take_step.apply(difference, step);
        measure_age();
        bit<32> drift;
        greatest_drift.apply(age, drift);
        bool changed = false;
        refresh.apply(role, now, age, hdr.clock_state, changed);
        reading.apply(hdr, meta, drift);
        timer_t timer = { 0, 0 };
        mode_timer.apply(role, now, hdr.clock_state, timer);

        // A message can show that the time-out is over before a tick does.
        if (hdr.clock_state.mode == MODE(PRIMARY) && !from_parent && hdr.command.op != Op.READ) {
            if (IS_OVERDUE(timer)) {
                changed = true;
                timer.wait = 0;
                hdr.clock_state.mode = MODE(BACKUP);
                hdr.clock_state.base = GREATER(hdr.clock_state.base, role.backup_base);
            }
        }

        if (hdr.command.op == Op.SYNC) {
            if (delay != 0 && HAS_HOPS_LEFT(hdr.sundial)) {
                if (hdr.clock_state.mode == MODE(PRIMARY) && from_parent
                        || hdr.clock_state.mode == MODE(BACKUP)
                            && meta.ingress_port == role.backup_parent) {
                    synchronize.apply(hdr.sundial, now, role, step, drift, hdr.clock_state);
                    commit();
                }
            }
        } else if (hdr.command.op == Op.CLOCK_TICK || hdr.command.op == Op.CLOCK_CHECK) {
            if (IS_OVERDUE(timer)) {
                // The root's next message, or the backup root's first.
                hdr.clock_state.mode = MODE(ROOT);
                hdr.clock_state.heard_at = now;
                hdr.sundial.root = role.own_root;
                commit();
            } else if (changed) {
                commit();
            } else if (hdr.command.op == Op.CLOCK_CHECK) {
                known.apply();
            }
        } else if (hdr.command.op == Op.CLOCK_COMMIT) {
            hdr.command.op = Op.SYNC;
            hdr.clock_state.setInvalid();
            hdr.sundial.time = meta.clock_offset;
            hdr.sundial.base = hdr.sundial.base + role.hop_error;
            if (hdr.sundial.root != NO_ROOT) {
                meta.to_children = true;
            }
        } else if (hdr.command.op == Op.DELAY_TICK) {
            hdr.sundial.time = 0;
            answer(Op.DELAY_REQUEST, hdr.command.index[8:0]);
        } else if (hdr.command.op == Op.DELAY_REQUEST) {
            answer(Op.DELAY_REPLY, meta.ingress_port);
        } else if (hdr.command.op == Op.READ) {
            send(CPU_PORT);
        }
    }
}

#endif
