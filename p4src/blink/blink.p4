// Blink (Holterbach et al., NSDI 2019): when most of the TCP flows to a prefix through one next hop
// keep retransmitting, its traffic moves to the other equal-cost next hops. The flows that moved
// are the probes of those backups. Congestion can stall flows just so, and the controller then
// acquits the next hop. docs/blink.md lists where this departs from the paper.

#ifndef BLINK_P4
#define BLINK_P4

#include <arch.p4>
#include "../headers.p4"
#include "window.p4"

typedef bit<5> hop_t;  // a place among a prefix's next hops
typedef bit<32> hops_t;  // a bit for each

const bit<32> CELLS_PER_PATH = 64;
const bin_t EVICTION_BINS = 25;
const bin_t ACQUITTAL_BINS = 256;  // how far back one reaches, which bounds it if clocks restart
const bit<8> TCP_FIN_OR_RST = 0x05;

enum bit<2> FlowState {
    NONE = 0,
    MOVING = 1,
    STALLED = 2,  // its latest segment went no further than the one before
    PROBING = 3  // and it has sent nothing else since it was moved
}

struct watched_flow_t {
    bit<32> key;
    bit<32> end;  // the sequence number after its latest segment
    bin_t seen;
    hop_t hop;  // which that segment took
    FlowState state;
}

control Blink(in headers_t hdr, inout metadata_t meta) {
    Crc32OfFive() flow_crc;
    FlowWindows() counts;
    register<bit<103>>(BLINK_PATHS * CELLS_PER_PATH) flows;
    register<bit<96>>(BLINK_PATHS) verdicts;

    bool enabled = false;
    bit<48> bins_per_tick = 0;  // all below the point
    bin_t hold_bins = 0;
    bit<12> least_stalled = 0;

    // A prefix goes by its first path. `usable` are the next hops that routing now has for it.
    path_t prefix = 0;
    hop_t primary = 0;
    hop_t last_hop = 0;
    hops_t usable = 0;

    hops_t avoided = 0;
    hops_t confirmed = 0;  // the backups on which a flow has restarted
    bin_t since = 0;  // when `avoided` last changed

    hops_t acquitted = 0;
    bin_t acquitted_until = 0;

    bin_t now = 0;
    hop_t taken = 0;
    hops_t choice = 0;

    action off() {
    }

    action on(bit<48> bin_rate, bin_t hold, bit<12> least_flows) {
        enabled = true;
        bins_per_tick = bin_rate;
        hold_bins = hold;
        least_stalled = least_flows;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action watch(path_t first_path, hop_t hop, hop_t last, hops_t hops) {
        prefix = first_path;
        primary = hop;
        last_hop = last;
        usable = hops;
    }

    table paths {
        key = {
            meta.egress_port: exact @name("port");
            hdr.ipv4.dst: lpm @name("dst");
        }
        actions = { watch; @defaultonly NoAction; }
        const default_action = NoAction;
        size = BLINK_PATHS;
    }

    action divert(port_t port, hop_t hop) {
        meta.egress_port = port;
        taken = hop;
    }

    table backups {
        key = {
            prefix: exact @name("prefix");
            choice: exact @name("choice");
        }
        actions = { divert; NoAction; }
        const default_action = NoAction;
        size = BLINK_PATHS;
    }

    action acquit(hops_t hops, bin_t until) {
        acquitted = hops;
        acquitted_until = until;
    }

    table acquittals {
        key = { prefix: exact @name("prefix"); }
        actions = { acquit; NoAction; }
        const default_action = NoAction;
        size = BLINK_PATHS;
    }

    action load_verdicts() {
        now = ((bit<96>)meta.clock * (bit<96>)bins_per_tick)[79:48];
        bit<96> held;
        verdicts.read(held, (bit<32>)prefix);
        avoided = held[95:64];
        confirmed = held[63:32];
        since = held[31:0];
    }

    action store_verdicts() {
        verdicts.write((bit<32>)prefix, avoided ++ confirmed ++ since);
    }

    action conclude(BlinkEvent event, hop_t hop, bit<12> stalled, bit<12> active) {
        store_verdicts();
        meta.blink = { (bit<8>)event, (bit<16>)prefix, (bit<8>)hop, (bit<16>)stalled,
                       (bit<16>)active, usable & ~avoided, now,
                       hdr.ipv4.src, hdr.ipv4.dst, meta.ports };
    }

    // Flows are shared evenly among the other next hops. One that is out passes its share on.
    action choose_backup(bit<8> lot) {
        bit<8> first = ((bit<16>)lot * (bit<16>)last_hop)[15:8];
        first = first < (bit<8>)primary ? first : first + 1;
        hops_t left = usable & ~avoided;
        hops_t later = left >> first << first;
        hops_t candidates = later != 0 ? later : left;
        choice = candidates & (0 - candidates);
    }

    apply {
        mode.apply();
        if (!enabled || !meta.forward || !hdr.ipv4.isValid()) {
            return;
        }
        if (!paths.apply().hit) {
            return;
        }
        load_verdicts();
        acquittals.apply();
        if (avoided & acquitted != 0 && acquitted_until - since < ACQUITTAL_BINS) {
            avoided = avoided & ~acquitted;
            confirmed = avoided == 0 ? 0 : confirmed;
            since = now;
            store_verdicts();
        }
        hops_t immune = acquitted_until - now < ACQUITTAL_BINS ? acquitted : 0;
        bit<32> key;
        flow_crc.apply(0, hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, key);
        key = key * 0x9E3779B1;  // a CRC is linear, and would crowd consecutive ports in few cells

        bit<16> header_bytes = ((bit<16>)hdr.ipv4.ihl + (bit<16>)meta.segment.header_words) << 2;
#ifdef WITH_INT
        if (hdr.int_md.isValid()) {
            header_bytes = header_bytes + ((bit<16>)(hdr.int_md.words + INT_UNCOUNTED_WORDS) << 2);
        }
#endif
        bit<16> payload_bytes = hdr.ipv4.total_length |-| header_bytes;
        bit<32> end = meta.segment.sequence + (bit<32>)payload_bytes;
        bool closes = meta.segment.flags & TCP_FIN_OR_RST != 0;

        bit<32> index = (bit<32>)((prefix + (path_t)primary) ++ key[31:26]);
        bool is_watched = false;
        watched_flow_t flow = { 0, 0, 0, 0, FlowState.NONE };
        FlowState state = FlowState.MOVING;
        if (hdr.ipv4.proto == PROTO_TCP && hdr.ports.isValid() && (payload_bytes != 0 || closes)) {
            bit<103> cell;
            flows.read(cell, index);
            flow = { cell[102:71], cell[70:39], cell[38:7], cell[6:2], (FlowState)cell[1:0] };
            bin_t idle = now - flow.seen;
            if (flow.state == FlowState.NONE || flow.key != key) {
                is_watched = flow.state == FlowState.NONE || idle >= EVICTION_BINS;
            } else {
                is_watched = true;
                bool was_stalled = flow.state != FlowState.MOVING;
                bool is_probe = flow.state == FlowState.PROBING;
                flow_counts_t others;
                counts.apply(prefix + (path_t)flow.hop, now, false, idle, was_stalled, others);
                bit<12> stalled = others.stalled + 1;
                bit<12> active = others.active + 1;
                hops_t its_hop = 32w1 << flow.hop;
                bit<32> advance = end - flow.end;
                if (closes) {
                    // A flow that gives up says nothing of its path.
                } else if (advance == 0 || advance[31:31] == 1) {
                    state = is_probe ? FlowState.PROBING : FlowState.STALLED;
                    // What was lost before the last return is no news.
                    bool is_news = (avoided | immune) & its_hop == 0
                        && (avoided != 0 || idle <= now - since);
                    if (was_stalled && is_news && stalled > active >> 1
                            && (is_probe || stalled >= least_stalled)) {
                        avoided = avoided | its_hop;
                        since = now;
                        conclude(is_probe ? BlinkEvent.BACKUP_FAILED : BlinkEvent.REROUTE,
                                 flow.hop, stalled, active);
                    }
                } else if (usable & ~avoided == 0 && now - since >= WINDOW_BINS) {
                    // Every next hop had failed, so the fault lay elsewhere, and it is over.
                    since = now - hold_bins;
                } else if (is_probe && avoided != 0 && (avoided | confirmed) & its_hop == 0) {
                    confirmed = confirmed | its_hop;
                    conclude(BlinkEvent.BACKUP_WORKS, flow.hop, others.stalled, active);
                }
            }
        }

        if (avoided != 0 && now - since >= hold_bins && meta.blink.event == BlinkEvent.NONE) {
            avoided = 0;
            confirmed = 0;
            since = now;
            conclude(BlinkEvent.RETURN, primary, 0, 0);
        }
        taken = primary;
        if (avoided & (32w1 << primary) != 0) {
            choose_backup(key[25:18]);
            backups.apply();  // which has no entry for when none is left
        }

        if (is_watched && closes) {
            flows.write(index, 0);
        } else if (is_watched) {
            if (state != FlowState.MOVING && taken != flow.hop) {
                state = taken == primary ? FlowState.STALLED : FlowState.PROBING;
            }
            counts.apply(prefix + (path_t)taken, now, true, 0, state != FlowState.MOVING, _);
            flows.write(index, key ++ end ++ now ++ taken ++ (bit<2>)state);
        }
    }
}

#endif
