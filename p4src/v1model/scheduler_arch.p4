// The scheduler's registers and arithmetic on v1model.
// But for a hierarchical calendar's, each register is touched once in a pass.

#ifndef SCHEDULER_ARCH_P4
#define SCHEDULER_ARCH_P4

#include <arch.p4>
#include "../scheduler/types.p4"
#include "traffic_manager.p4"

#define SCHEDULER_ARCH_HEADERS
const int<32> REACH = 0;  // only Tofino fixes it

#define SCHEDULER_ARCH_METADATA traffic_manager_t traffic_manager;

// `factor` has 16 bits after the point. The product is rounded, and wraps.
control Scale(in bit<48> value, in bit<32> factor, out bit<32> product) {
    apply {
        product = ((bit<64>)value * (bit<64>)factor + 0x8000)[47:16];
    }
}

control ScaleLength(in bit<16> length, in bit<32> factor, out bit<32> product) {
    Scale() scale;

    apply {
        scale.apply((bit<48>)length, factor, product);
    }
}

control Dawn(in day_t day, out bid_t dawn) {
    apply {
        dawn = day ++ 16w0;
    }
}

// What waits at a port, but for the background's queue if the ring leaves room for one.
control RingDepth(in port_t port, in bit<5> first_queue, out bit<32> depth) {
    apply {
        bit<32> background = 0;
        traffic_manager_port_depths.read(depth, (bit<32>)port);
        if (depth != 0 && first_queue != 0) {
            traffic_manager_queue_depths.read(background, (bit<32>)(port ++ 5w0));
        }
        depth = depth - background;
    }
}

// A day for each port, which never goes back. With `steps`, it goes one day towards `wanted`.
// `day` is what it was before.
control LatestDay(in port_t port, in bool moves, in bool steps, in day_t wanted, out day_t day) {
    register<day_t>(512) days;

    action advance() {
        days.read(day, (bit<32>)port);
        bool moved = moves && IS_AFTER(wanted, day);
        days.write((bit<32>)port, !moved ? day : (steps ? day + 1 : wanted));
    }

    apply {
        advance();
    }
}

control DayChange(in port_t port, in day_t day, out bool changed) {
    register<day_t>(512) days;

    action exchange() {
        day_t former;
        days.read(former, (bit<32>)port);
        days.write((bit<32>)port, day);
        changed = former != day;
    }

    apply {
        exchange();
    }
}

// Whether as long has passed since the timer was last set as will until `later`. It is set by
// `restarts`, or on expiry if it `repeats`.
control Timer(in port_t port, in coarse_time_t now, in coarse_time_t later, in bool restarts,
              out bool expired)(bool repeats) {
    register<coarse_time_t>(512) starts;

    action check() {
        coarse_time_t start;
        starts.read(start, (bit<32>)port);
        expired = now - start >= later - now;
        starts.write((bit<32>)port, restarts || repeats && expired ? now : start);
    }

    apply {
        check();
    }
}

// How far the clock has gained on a calendar, held between 0 and `most`. `lead` is their difference.
control ClockLag(in port_t port, in bid_t lead, in bid_t most, out bid_t lag) {
    register<bid_t>(512) origins;

    action follow() {
        bid_t origin;
        origins.read(origin, (bit<32>)port);
        lag = lead - origin;
        lag = (int<32>)lag < 0 ? 0 : (lag > most ? most : lag);
        origins.write((bit<32>)port, lead - lag);
    }

    apply {
        follow();
    }
}

// The packets that are away in each month's queue.
register<bit<32>>(4096) packets_away;

// Whether any is, of this month or the next.
control AnyAway(in port_t port, in bit<3> month, out bool any) {
    apply {
        bit<32> first;
        bit<32> second;
        packets_away.read(first, (bit<32>)(port ++ month));
        packets_away.read(second, (bit<32>)(port ++ (month + 1)));
        any = first | second != 0;
    }
}

// ADD is a packet's departure, and READ its return.
control AwayCount(in port_t port, in bit<3> month, in Op op) {
    action update() {
        bit<32> away;
        packets_away.read(away, (bit<32>)(port ++ month));
        away = op == Op.ADD ? away + 1 : (op == Op.READ ? away |-| 1 : 0);
        packets_away.write((bit<32>)(port ++ month), away);
    }

    apply {
        update();
    }
}

#endif
