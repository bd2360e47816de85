// What concerns one link: timestamps, a message's check, and the measuring of its delay.

#ifndef SUNDIAL_LINK_P4
#define SUNDIAL_LINK_P4

#include "clock.p4"

// The paper tests only a message's time, which lets an error smaller than the bound through.
control MessageCheck(in Op op, in sundial_h message, out bit<32> check) {
    Crc32OfFive() crc;

    apply {
        crc.apply(24w0 ++ (bit<8>)op, message.time[47:16], message.time[15:0] ++ message.hops,
                  message.base, message.root, check);
    }
}

// Keeps what a reply says of its link's delay, and adds that to a SYNC's time. `delay` is the
// ingress port's, or 0 until it is known.
control LinkDelay(inout headers_t hdr, in metadata_t meta, inout bit<32> trip, out bit<32> delay) {
    LinkDelays() measured;
    TimeIncrease() add_delay;

    action halve() {
        trip = (bit<32>)((int<32>)trip >> 1);
    }

    apply {
        halve();
        measured.apply(meta.ingress_port, hdr.command.op, trip[31:31], trip, delay);
        if (hdr.command.op == Op.SYNC) {
            add_delay.apply(hdr.sundial.time, delay);
        }
    }
}

// Stamps a message as it leaves its queue.
control SundialEgress(inout headers_t hdr, inout metadata_t meta) {
#ifdef WITH_INT
    FabricClock() fabric_clock;
#endif
    TimeSum() add_clock;
    MessageCheck() check;

    apply {
#ifdef WITH_INT
        fabric_clock.apply(meta);
#endif
        if (hdr.sundial.isValid() && !hdr.clock_state.isValid()) {
            add_clock.apply(hdr.sundial.time, meta.clock, hdr.sundial.time);
            check.apply(hdr.command.op, hdr.sundial, hdr.sundial.check);
        }
    }
}

#endif
