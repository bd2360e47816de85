// Turns a packet's copy, on its way to the CPU, into a telemetry report of that packet.

#ifndef INT_REPORT_P4
#define INT_REPORT_P4

#include <arch.p4>
#include <int_arch.p4>
#include "../headers.p4"
#include "change.p4"
#include "stack.p4"

const bit<16> REPORT_SESSION = 1;

const bit<8> REPORT_DROPPED = 0x80;
const bit<8> REPORT_QUEUE = 0x40;
const bit<8> REPORT_FLOW = 0x20;
const bit<8> REPORT_INT_OF_IPV4 = 0x14;
// Besides its metadata, a report counts two fixed words, an IPv4 header and 8 bytes after that.
const bit<8> REPORT_FIXED_WORDS = 9;
const bit<16> REPORT_UDP_BYTES = 20;  // UDP, the group header, and the word that is not counted

// Each stream of reports has its own hardware id, sequence numbers and budget, so that a flood of
// one hides none of another. A report over budget takes a number, which shows that it is missing.
control IntReport(inout headers_t hdr, in metadata_t meta, out bool withheld) {
    IntRemove() remove;
    WordsToBytes() to_bytes;
    Accumulator() sequences;
    DropCounter(REPORT_STREAMS) due;
    PeriodClock() clock;
    Allowance() allowance;

    bit<8> stream = 0;
    bit<32> stream_word = 0;
    coarse_time_t period_mask = 0;
    bit<32> most = 0;

    action address(bit<32> node, bit<32> src, bit<32> dst, coarse_time_t mask, bit<32> budget) {
        period_mask = mask;
        most = budget;
        hdr.ethernet = { ROUTER_MAC, ROUTER_MAC, ETHERTYPE_IPV4 };
        hdr.loss_tag.setInvalid();
        hdr.report.head = {
            0x4500, 0, 0x4000, 0x4011, 0, src, dst,  // do not fragment, TTL 64, UDP
            UDP_PORT_REPORT, UDP_PORT_REPORT, 0, 0,
            0, node,
            REPORT_INT_OF_IPV4, REPORT_FIXED_WORDS, 0, 0, 0, 0,
            meta.int_note.ingress_port, meta.int_note.egress_port
        };
        hdr.report.arrival = { 0, meta.int_note.arrival };
    }

    table collector {
        actions = { address; NoAction; }
        default_action = NoAction;
        size = 1;
    }

    action describe(bit<8> id, bit<32> word, bit<8> flags, bit<16> bits, bit<8> words) {
        stream = id;
        stream_word = word;
        hdr.report.head.flags = flags;
        hdr.report.head.metadata_bits = bits;
        hdr.report.head.metadata_words = words;
    }

#define IN_STREAM(id) id, 2 << 28 | id << 22

    action of_path() {
        describe(IN_STREAM(0), REPORT_FLOW, 0x4800, 3);
    }

    action of_drop() {
        describe(IN_STREAM(1), REPORT_DROPPED | REPORT_FLOW, 0x4801, 4);
        hdr.report.drop = { 0, meta.int_note.drop_reason, 0 };
    }

    action of_departure(bit<8> id, bit<32> word, bit<8> flags) {
        describe(id, word, flags, 0x7800, 5);
        hdr.report.queueing = { meta.int_note.latency, meta.int_note.queue };
    }

    table kinds {
        key = { meta.int_note.report: exact @name("report"); }
        actions = { of_path; of_drop; of_departure; }
        const entries = {
            Report.PATH: of_path;
            Report.DROP: of_drop;
            Report.HOP: of_departure(IN_STREAM(2), REPORT_FLOW);
            Report.QUEUE: of_departure(IN_STREAM(3), REPORT_QUEUE);
            Report.HOP_AND_QUEUE: of_departure(IN_STREAM(3), REPORT_FLOW | REPORT_QUEUE);
        }
    }

    action count_words(in bit<8> words) {
        hdr.report.head.words = hdr.report.head.words + words;
    }

    action number_report(in bit<32> count) {
        hdr.report.head.sequence = count & 0x3FFFFF;
    }

    // Tofino's compiler joins neighbouring statements, and cannot join all to a register's access.
    apply {
        withheld = false;
        collector.apply();
        kinds.apply();

        bit<32> number;
        sequences.apply((slot_t)stream, 1, number);
        number_report(number);
        due.apply(stream);

        coarse_time_t period;
        clock.apply(meta.clock, period_mask, period);
        bit<32> left;
        allowance.apply(stream[1:0], period, most, left);
        if (left == 0) {
            withheld = true;
        }

        count_words(hdr.report.head.metadata_words);
        if (hdr.int_md.isValid()) {
            if (meta.int_note.report == Report.QUEUE) {
                remove.apply(hdr);  // only a flow's report may hold a stack
            } else {
                count_words(INT_UNCOUNTED_WORDS);
                count_words(hdr.int_md.words);
            }
        }
        bit<16> counted_bytes;
        to_bytes.apply(hdr.report.head.words, counted_bytes);
        hdr.report.head.udp_length = counted_bytes + REPORT_UDP_BYTES;
        hdr.report.head.total_length = counted_bytes + (REPORT_UDP_BYTES + IPV4_BYTES);
        hdr.report.head.sequence = hdr.report.head.sequence | stream_word;
    }
}

#endif
