// Heavy hitters, port scans and NTP amplification (Sharma et al., NSDI 2017). Each is looked for at
// the port of the host concerned, in windows of time, and reported at most once in a window.

#ifndef DETECTION_P4
#define DETECTION_P4

#include "headers.p4"
#include "lib/cardinality.p4"
#include "lib/count_min.p4"
#include "lib/sketch.p4"
#include "lib/window.p4"

const bit<8> TCP_SYN = 0x02;
const bit<8> TCP_SYN_AND_ACK = 0x12;
const bit<16> UDP_PORT_NTP = 123;

// Raises an alarm at the first packet of a window whose count has reached the threshold.
control AlarmOnce(in cell_index_t index, in bit<32> window, in bit<32> count, in bit<32> threshold,
                  in AlarmKind kind, inout bit<8> raised)(bit<32> size) {
    Exchange(size) reported;

    bit<32> shortfall;
    bit<32> mark;
    bit<32> last;

    action compare() {
        shortfall = threshold |-| count;
        mark = ~window;  // never what a new cell holds
    }

    action subtract() {
        last = last - mark;
    }

    apply {
        compare();
        if (shortfall == 0) {
            reported.apply(index, mark, last);
            subtract();
            if (last != 0) {
                raised = kind;
            }
        }
    }
}

// Counts each flow's bytes, in 64s, above a floor that is the window's first tick.
control HeavyHitters(in headers_t hdr, in metadata_t meta, inout alarm_t alarm) {
    SketchPlace() flow_hash;
    CountMinSketch() sizes;
    AlarmOnce(4096) once;

    bit<32> threshold_units = 0;
    bit<32> memory_units = 0;
    bit<16> rounded_bytes = 0;

    action count(bit<32> threshold, bit<32> memory) {
        threshold_units = threshold;
        memory_units = memory;
        rounded_bytes = hdr.ipv4.total_length |+| (14 + 32);
    }

    table senders {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { count; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        if (senders.apply().hit) {
            // With the window as the salt, no two flows collide for long.
            sketch_place_t place;
            flow_hash.apply(hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto,
                            alarm.window, 0xFFFF, place);
            bit<32> amount;
            REPACK(amount, (bit<32>)rounded_bytes[15:6]);
            bit<32> units;
            sizes.apply(place.row0, place.row1, alarm.window, memory_units, amount, units);
            once.apply((cell_index_t)place.row2[11:0], alarm.window, units, threshold_units,
                       AlarmKind.HEAVY_HITTER, alarm.kind);
        }
    }
}

// Counts the ports to which a host sends SYNs, and the sources of the long NTP replies that it is
// sent. No packet is both, so the two share an estimator.
control Attacks(in headers_t hdr, in metadata_t meta, inout alarm_t alarm) {
    SketchPlace() key_hash;
    WindowTurn(1024) turn;
    Cardinality(1024, 1024 * 64) distinct;
    AlarmOnce(1024) once;

    AlarmKind suspected = AlarmKind.NONE;
    bit<32> item = 0;
    bool is_watched = false;
    cell_index_t own_counter = 0;
    bit<32> most_keys = 0;

    action watch(cell_index_t slot, bit<32> threshold) {
        is_watched = true;
        own_counter = slot;
        most_keys = threshold;
    }

    table scanners {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { watch; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    table victims {
        key = { meta.egress_port: exact @name("port"); }
        actions = { watch; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        if (hdr.ipv4.proto == PROTO_TCP && meta.tcp_flags & TCP_SYN_AND_ACK == TCP_SYN) {
            suspected = AlarmKind.PORT_SCAN;
            item = (bit<32>)hdr.ports.dst;
        } else if (hdr.ipv4.proto == PROTO_UDP && hdr.ports.src == UDP_PORT_NTP) {
            // One that only tells the time has 76 bytes.
            if (hdr.ipv4.total_length[15:8] != 0) {
                suspected = AlarmKind.NTP_AMPLIFICATION;
                item = hdr.ipv4.src;
            }
        }
        sketch_place_t place = { 0, 0, 0, 0, 0 };
        IDLE_UNLESS(suspected != AlarmKind.NONE) {
            key_hash.apply(item, 0, 0, 0, alarm.window, 0xFFFF, place);
        }
        if (suspected == AlarmKind.PORT_SCAN) {
            scanners.apply();
        } else if (suspected == AlarmKind.NTP_AMPLIFICATION && meta.forward) {
            victims.apply();
        }
        if (is_watched) {
            cell_index_t bucket;
            REPACK(bucket, own_counter[9:0] ++ place.row0[5:0]);
            bit<32> elapsed;
            turn.apply(own_counter, alarm.window, elapsed);
            bit<32> keys;
            distinct.apply(own_counter, bucket, place.row1, true, alarm.window, elapsed != 0, keys);
            if (elapsed == 0) {
                once.apply(own_counter, alarm.window, keys, most_keys, suspected, alarm.kind);
            }
        }
    }
}

control Detection(in headers_t hdr, inout metadata_t meta) {
#ifdef WITH_HEAVY_HITTERS
    HeavyHitters() heavy_hitters;
#endif
#ifdef WITH_ATTACKS
    Attacks() attacks;
#endif

    bool enabled;
    bit<32> window_mask = 0;
    bit<32> now = 0;

    action off() {
        enabled = false;
    }

    action on(bit<32> mask) {
        enabled = true;
        meta.alarm.kind = AlarmKind.NONE;
        window_mask = mask;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action find_window() {
        meta.alarm.window = now & window_mask;
    }

    apply {
        mode.apply();
        if (enabled && hdr.ipv4.isValid() && !meta.malformed) {
            REPACK(now, meta.clock[31:0]);
            find_window();
            meta.alarm.port = (bit<16>)meta.ingress_port;
            meta.alarm.src = hdr.ipv4.src;
            meta.alarm.dst = hdr.ipv4.dst;
            meta.alarm.proto = hdr.ipv4.proto;
            meta.alarm.ports = meta.ports;
#ifdef WITH_HEAVY_HITTERS
            heavy_hitters.apply(hdr, meta, meta.alarm);
#endif
#ifdef WITH_ATTACKS
            if (hdr.ports.isValid()) {
                attacks.apply(hdr, meta, meta.alarm);
            }
#endif
        }
    }
}

#endif
