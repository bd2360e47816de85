// What concerns one link: timestamps, a message's check, and the measuring of its delay.

#ifndef SUNDIAL_LINK_P4
#define SUNDIAL_LINK_P4

#include <sundial_arch.p4>
#include "../headers.p4"

// The paper tests only a message's time, which lets an error smaller than the bound through.
control MessageCheck(in Op op, in sundial_h message, out bit<32> check) {
    Crc32OfFive() crc;

    apply {
        crc.apply((bit<32>)(bit<8>)op, message.time[47:16], message.time[15:0] ++ message.hops,
                  message.base, message.root, check);
    }
}

// Sends, answers and times delay requests. `delay` is the ingress port's, or 0 until it is known.
control LinkDelay(inout headers_t hdr, inout metadata_t meta, in Op op, out bit<32> delay) {
    LinkDelays() measured;

    apply {
        bit<32> round_trip = meta.clock[31:0] - hdr.sundial.time[31:0];
        measured.apply(meta.ingress_port, op == Op.DELAY_REPLY && round_trip[31:31] == 0,
                       round_trip >> 1, delay);
        if (op == Op.DELAY_TICK) {
            hdr.command.op = Op.DELAY_REQUEST;
            meta.forward = true;
            meta.egress_port = hdr.command.index[8:0];
        } else if (op == Op.DELAY_REQUEST) {
            hdr.command.op = Op.DELAY_REPLY;
            hdr.sundial.time = hdr.sundial.time - meta.clock;
            meta.forward = true;
            meta.egress_port = meta.ingress_port;
        }
    }
}

// Stamps a message as it leaves its queue.
control SundialEgress(inout headers_t hdr, inout metadata_t meta) {
    MessageCheck() check;

    apply {
        meta.fabric_clock = meta.clock + meta.clock_offset;
        if (hdr.sundial.isValid() && !hdr.clock_state.isValid()) {
            hdr.sundial.time = hdr.sundial.time + meta.clock;
            check.apply(hdr.command.op, hdr.sundial, hdr.sundial.check);
        }
    }
}

#endif
