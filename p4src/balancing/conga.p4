// CONGA (Alizadeh et al., SIGCOMM 2014), approximated as by Sharma et al. (NSDI 2017): a leaf keeps
// only the best uplink that it has heard of towards each other leaf.
//
// Between leaves the tag is the first five bytes of the source MAC, so no packet grows.

#ifndef CONGA_P4
#define CONGA_P4

#include <random.p4>
#include "../headers.p4"
#include "../lib/rate_meter.p4"

const bit<8> CONGA_MARK = 0x0E;  // a local, unicast address
#define TAG_MARK 47:40
#define TAG_LEAF 39:32
#define TAG_UPLINK 31:28
#define TAG_ECHOED_UPLINK 27:24
#define TAG_CONGESTION 23:16
#define TAG_ECHOED_CONGESTION 15:8

// What a leaf has found out about a packet for another leaf.
struct conga_t {
    bool is_leaving;
    bit<8> own_leaf;
    bit<8> peer;
    bit<4> echoed_uplink;
    bit<8> echoed_congestion;
}

// Learns from a packet that has crossed the fabric. For one that is about to, it finds what to
// echo, and proposes an uplink: any, if the other leaf has not been heard from.
control CongaTables(in headers_t hdr, in metadata_t meta, in bit<48> tag, inout conga_t conga,
                    inout bit<8> proposal) {
    RandomDraw() draw;
    Latch(4096) from_leaf;
    Latch(256) heard;
    RunningMinimum() to_leaf;

    bool enabled;
    bit<16> drawn;
    bit<32> max_age = 0;
    bool is_from_host = false;
    bool is_from_fabric = false;
    bool is_local = false;
    bool is_remote = false;

    action off() {
        enabled = false;
    }

    // The age is in clock ticks.
    action on(bit<8> leaf, bit<32> age) {
        enabled = true;
        conga.own_leaf = leaf;
        max_age = age;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action from_host() {
        is_from_host = true;
    }

    action from_fabric() {
        is_from_fabric = true;
    }

    table sides {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { from_host; from_fabric; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action local() {
        is_local = true;
        conga.peer = tag[TAG_LEAF];
        conga.echoed_uplink = tag[TAG_UPLINK];
    }

    action remote(bit<8> leaf, bit<4> uplink_mask) {
        is_remote = true;
        conga.peer = leaf;
        conga.echoed_uplink = drawn[3:0] & uplink_mask;
    }

    table leaves {
        key = { hdr.ipv4.dst: lpm @name("dst"); }
        actions = { local; remote; NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    bool is_usable = false;
    bit<8> usable_uplink = 0;

    action heed(bit<8> uplink) {
        is_usable = true;
        usable_uplink = uplink;
    }

    // An uplink that no longer leads to a leaf would seem idle to it.
    table echoes {
        key = {
            tag[TAG_LEAF]: exact @name("leaf");
            tag[TAG_ECHOED_UPLINK]: exact @name("uplink");
        }
        actions = { heed; NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    bit<32> congestion;
    bit<32> report;
    bit<32> now;

    // Tofino can place only so many words that meet in sums, and a REPACK keeps these apart.
    action take_time() {
        REPACK(now, meta.clock[31:0]);
    }

    action take_congestion() {
        REPACK(congestion, (bit<32>)tag[TAG_CONGESTION]);
    }

    // A level of congestion takes the place of the time's last bits.
    action round_time() {
        report = now & ~32w0xFF;
        now = now | 0xFF;
    }

    action date_report() {
        report = report | congestion;
    }

    bit<32> report_age;
    bit<32> silence;

    action allow_for_age() {
        report_age = report_age |-| max_age;
        silence = silence |-| max_age;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(enabled && hdr.ipv4.isValid()) {
            draw.apply(drawn);
            sides.apply();
            leaves.apply();
            bool has_arrived = false;
            if (hdr.ipv4.isValid() && is_from_fabric && is_local && tag[TAG_MARK] == CONGA_MARK) {
                has_arrived = true;
                echoes.apply();
            }
            if (hdr.ipv4.isValid() && is_from_host && is_remote) {
                conga.is_leaving = true;
            }

            take_time();
            take_congestion();
            round_time();
            date_report();
            cell_index_t path = 0;
            path[11:4] = conga.peer;
            path[3:0] = conga.echoed_uplink;
            bit<32> last_report;
            from_leaf.apply(path, has_arrived, report, last_report);
            bit<32> last_heard;
            heard.apply((cell_index_t)conga.peer, is_usable, now, last_heard);
            bit<8> best;
            to_leaf.apply(conga.peer, is_usable, usable_uplink, tag[TAG_ECHOED_CONGESTION], best);

            report_age = now - last_report;
            silence = now - last_heard;
            allow_for_age();
            if (report_age == 0) {
                REPACK(conga.echoed_congestion, last_report[7:0]);
            }
            if (silence == 0) {
                if (last_heard != 0 && conga.is_leaving) {
                    proposal = best;
                }
            }
        }
    }
}

// Sends a packet by its flowlet's uplink, and tags it.
control CongaUplink(inout headers_t hdr, inout metadata_t meta, in conga_t conga, in bit<8> route,
                    inout bool is_hashed) {
    action send(port_t port, bit<4> uplink) {
        meta.egress_port = port;
        hdr.ethernet.src[TAG_UPLINK] = uplink;
    }

    table uplinks {
        key = {
            conga.peer: exact @name("leaf");
            route[3:0]: exact @name("route");
        }
        actions = { send; NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    apply {
        if (conga.is_leaving) {
            hdr.ethernet.src[TAG_MARK] = CONGA_MARK;
            hdr.ethernet.src[TAG_LEAF] = conga.own_leaf;
            hdr.ethernet.src[TAG_ECHOED_UPLINK] = conga.echoed_uplink;
            hdr.ethernet.src[TAG_CONGESTION] = 0;
            hdr.ethernet.src[TAG_ECHOED_CONGESTION] = conga.echoed_congestion;
            if (uplinks.apply().hit) {
                if (is_hashed) {
                    is_hashed = false;
                    meta.forward = true;
                }
            }
        }
    }
}

// In egress, raises a tag's congestion to that of the link.
control CongaMeter(inout headers_t hdr, in metadata_t meta) {
    RateMeter(512) rates;

    bool enabled;
    bit<32> meter_decay = 0;
    bit<32> recent_bytes;
    bit<8> excess = 0;

    action off() {
        enabled = false;
    }

    action on(bit<32> decay) {
        enabled = true;
        meter_decay = decay;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action raise_to(bit<8> level) {
        excess = level |-| hdr.ethernet.src[TAG_CONGESTION];
    }

    table levels {
        key = {
            meta.egress_port: exact @name("port");
            recent_bytes[27:8]: range @name("recent");
        }
        actions = { raise_to; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        mode.apply();
        if (enabled && hdr.ipv4.isValid() && hdr.ethernet.src[TAG_MARK] == CONGA_MARK) {
            rates.apply((cell_index_t)meta.egress_port, meta.frame_bytes, meta.clock, meter_decay,
                        recent_bytes);
            levels.apply();
            hdr.ethernet.src[TAG_CONGESTION] = hdr.ethernet.src[TAG_CONGESTION] + excess;
        }
    }
}

#endif
