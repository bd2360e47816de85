// AC/DC (He et al., SIGCOMM 2016): DCTCP, run by the edge for a host's TCP, whatever that is.
//
// Unlike the paper's, it takes the host's own retransmissions for the sign of a loss, so it needs
// no timer and reordering does not mislead it. It sends no separate feedback packets, as links
// between switches have room for the option.

#ifndef EDGE_ACDC_P4
#define EDGE_ACDC_P4

#include "../ecn.p4"
#include "../lib/arithmetic.p4"
#include "connections.p4"

const bit<2> ECN_CAPABLE = 2;

struct dctcp_t {
    bit<32> window;  // 0 if none is enforced
    bit<32> threshold;
    bit<32> cut_end;     // one cut answers for all that was sent before it
    bit<32> right_edge;  // the furthest that the host has been told it may send
    bit<32> alpha;
    bit<32> round_end;
    bit<32> round_total;  // the far edge's counts as the round began
    bit<32> round_marked;
    bit<32> marked;   // its latest
    bit<32> growth;   // bytes acknowledged towards the next segment of window
    bit<32> credit;   // what a capped rate has earned, and the host not used
    bit<32> earned;   // all that it has earned, which wraps
}

// The two halves of that, as p4c cannot slice more than 256 bits for BMv2.
register<bit<192>>(CONNECTIONS) acdc_windows;
register<bit<192>>(CONNECTIONS) acdc_counts;
register<bit<64>>(CONNECTIONS) acdc_arrivals;  // the total bytes, then the marked

action load_dctcp(in connection_index_t index, out dctcp_t s) {
    bit<192> a;
    bit<192> b;
    acdc_windows.read(a, (bit<32>)index);
    acdc_counts.read(b, (bit<32>)index);
    s = { a[191:160], a[159:128], a[127:96], a[95:64], a[63:32], a[31:0],
          b[191:160], b[159:128], b[127:96], b[95:64], b[63:32], b[31:0] };
}

action store_dctcp(in connection_index_t index, in dctcp_t s) {
    acdc_windows.write((bit<32>)index,
        s.window ++ s.threshold ++ s.cut_end ++ s.right_edge ++ s.alpha ++ s.round_end);
    acdc_counts.write((bit<32>)index,
        s.round_total ++ s.round_marked ++ s.marked ++ s.growth ++ s.credit ++ s.earned);
}

action strip_marks(inout marks_h marks, inout bit<4> words, inout bit<16> total_length) {
    marks.setInvalid();
    words = words - MARKS_WORDS;
    total_length = total_length - 4 * (bit<16>)MARKS_WORDS;
}

// A segment that leaves its host. The last argument says that it lies beyond the window.
control AcdcFromHost(inout headers_t hdr, in visit_t visit, in connection_t c,
                     in bit<32> payload_bytes, out bool exceeds) {
    action attach_marks(in bit<64> counts) {
        hdr.marks = { TCP_OPTION_MARKS, counts[63:32], counts[31:0] };
        hdr.tcp.words = hdr.tcp.words + MARKS_WORDS;
        hdr.ipv4.total_length = hdr.ipv4.total_length + 4 * (bit<16>)MARKS_WORDS;
    }

    apply {
        exceeds = false;
        // What edges tell each other, a host must not forge.
        hdr.tcp.enforced = hdr.tcp.syn & c.host_offered;
        hdr.tcp.tenant_ecn = 0;
        if (hdr.marks.isValid()) {
            strip_marks(hdr.marks, hdr.tcp.words, hdr.ipv4.total_length);
        }
        if (c.is_open & c.peer_enforces & ~hdr.tcp.syn == 1) {
            dctcp_t s;
            load_dctcp(visit.index, s);
            if (payload_bytes != 0 && s.window != 0) {
                // A probe of a closed window is one byte beyond it.
                exceeds = IS_BEYOND(hdr.tcp.sequence + payload_bytes, s.right_edge + 1);
                hdr.tcp.enforced = 1;
                hdr.tcp.tenant_ecn = hdr.ipv4.ecn;
                hdr.ipv4.ecn = ECN_CAPABLE;
                if (IS_BEYOND(c.next, hdr.tcp.sequence) && !IS_BEYOND(s.cut_end, c.unacked)) {
                    s.window = s.window + 1 >> 1;
                    s.threshold = s.window;
                    s.cut_end = c.next;
                    store_dctcp(visit.index, s);
                }
            }
            // The counts are totals, so an ACK without room for them only delays them.
            bit<64> counts;
            acdc_arrivals.read(counts, (bit<32>)visit.index);
            if (counts != 0 && hdr.tcp.ack == 1 && hdr.tcp.words <= 15 - MARKS_WORDS) {
                attach_marks(counts);
            }
        }
    }
}

// An ACK for the host, of an open connection. Lowers `limit`, which is in bytes.
control AcdcToHost(in headers_t hdr, in bit<48> clock, in visit_t visit, in connection_t c,
                   in bit<8> least_segments, inout bit<32> limit) {
    LogArithmetic(1024) share;

    bool is_exempt = true;
    bit<32> cut_share = 0;
    bit<32> most_bytes = 0;
    bit<64> bytes_per_tick = 0;

    // `cut` is the paper's 1 - beta / 2. `rate` has 32 bits after the point, and is 0 for no cap.
    action enforce(bit<32> cut, bit<32> most_window, bit<64> rate) {
        is_exempt = false;
        cut_share = cut;
        most_bytes = most_window;
        bytes_per_tick = rate;
    }

    // As the data goes, which is the other way.
    table classes {
        key = {
            hdr.ipv4.dst: ternary @name("src");
            hdr.ipv4.src: ternary @name("dst");
            visit.key[31:0]: ternary @name("ports");
        }
        actions = { enforce; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    apply {
        classes.apply();
        bit<32> segment = (bit<32>)c.segment_bytes;
        bit<32> least = segment * (bit<32>)least_segments;
        bit<32> earned = (bit<32>)((bit<64>)clock * bytes_per_tick >> 32);
        dctcp_t s;
        load_dctcp(visit.index, s);
        if (visit.opens) {
            acdc_arrivals.write((bit<32>)visit.index, 0);
        }
        if (visit.opens || s.window == 0) {
            bit<32> initial = INITIAL_SEGMENTS * segment;
            s = { initial, MOST_WINDOW_BYTES, c.unacked, c.next, WHOLE, c.next, 0, 0, 0, 0,
                  initial, earned };
        }

        // Only an ACK of new data moves the window, or hosts would not count duplicates.
        if (visit.acked_bytes != 0) {
            bool is_marked = false;
            if (hdr.marks.isValid() && IS_BEYOND(hdr.marks.total_bytes, s.round_total)) {
                is_marked = hdr.marks.marked_bytes != s.marked;
                s.marked = hdr.marks.marked_bytes;
                if (IS_BEYOND(c.unacked, s.round_end)) {
                    bit<32> marked_share;
                    share.apply(s.marked - s.round_marked, hdr.marks.total_bytes - s.round_total,
                                marked_share);
                    s.alpha = 15 * s.alpha + AT_MOST(marked_share, WHOLE) >> 4;
                    s.round_total = hdr.marks.total_bytes;
                    s.round_marked = s.marked;
                    s.round_end = c.next;
                }
            }
            if (IS_BEYOND(c.unacked, s.cut_end)) {
                s.cut_end = c.unacked;  // which so never falls half the sequence space behind
                if (is_marked) {
                    s.window = s.window - SHARE_OF(s.window, SHARE_OF(s.alpha, cut_share));
                    s.threshold = s.window;
                    s.cut_end = c.next;
                } else if (MAY_GROW(s.window, visit) && s.window < s.threshold) {
                    s.window = s.window + visit.acked_bytes;
                } else if (MAY_GROW(s.window, visit)) {
                    s.growth = s.growth + visit.acked_bytes;
                    if (s.growth >= s.window) {
                        s.growth = s.growth - s.window;
                        s.window = s.window + segment;
                    }
                }
            }
            s.credit = (s.credit |+| earned - s.earned) |-| visit.acked_bytes;
            s.credit = AT_MOST(s.credit, s.window + least);
            s.earned = earned;
        }

        s.window = AT_MOST(s.window, most_bytes);
        s.window = AT_LEAST(s.window, least);
        if (is_exempt || c.peer_enforces == 0) {
            s.window = 0;
        } else {
            bit<32> allowed = bytes_per_tick == 0 ? s.window : AT_MOST(s.window, s.credit);
            allowed = AT_LEAST(allowed, least);
            limit = AT_MOST(limit, allowed);
            // The window that the host sees is rounded up to its scale.
            bit<32> right_edge = hdr.tcp.acknowledged + allowed + (32w1 << c.peer_scale) - 1;
            if (IS_BEYOND(right_edge, s.right_edge)) {
                s.right_edge = right_edge;
            }
        }
        store_dctcp(visit.index, s);
    }
}

// At the end of the last hop's egress, once its own queue has had the chance to mark.
control AcdcExit(inout headers_t hdr, in edge_note_t note) {
    EditableSum() editable;
    MendChecksum() mend;

    action count() {
        bit<64> counts;
        acdc_arrivals.read(counts, (bit<32>)note.index);
        bit<32> bytes = (bit<32>)hdr.ipv4.total_length;
        bit<32> marked = hdr.ipv4.ecn == ECN_CONGESTED ? bytes : 0;
        acdc_arrivals.write((bit<32>)note.index, (counts[63:32] + bytes) ++ (counts[31:0] + marked));
        hdr.ipv4.ecn = hdr.tcp.tenant_ecn;
    }

    apply {
        if (note.restores_ecn) {
            bit<16> sum;
            editable.apply(hdr, sum);
            if (note.counts_marks) {
                count();
            } else if (hdr.tcp.syn == 0
                    && (hdr.ipv4.ecn != ECN_CONGESTED || hdr.tcp.tenant_ecn == ECN_NOT_CAPABLE)) {
                // No edge will act on a mark here, so a host that can is left to.
                hdr.ipv4.ecn = hdr.tcp.tenant_ecn;
            }
            hdr.tcp.enforced = 0;
            hdr.tcp.tenant_ecn = 0;
            mend.apply(hdr, sum);
        }
    }
}

#endif
