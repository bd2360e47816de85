// For a software switch whose ports are scheduled by Linux, after egress.
//
// The queue's number goes into the low bits of the source MAC, where the kernel's filters find it.
// What then waits in the kernel cannot be read, but can be worked out, as the link's rate is known.
// So it is added to the depth that egress sees, and a packet that would overfill it is dropped
// here, inside the switch. The lowest priority has a virtual queue, those above it share one, and
// the highest is taken never to wait. One thread of BMv2 has all of a port's packets.

#ifndef QDISC_P4
#define QDISC_P4

#include "../fastlane.p4"
#include "../headers.p4"

// An amount of link time, in units of queue depth with 32 bits after the point.
typedef bit<96> work_t;

// When the link will have sent all that it was given, and all above the lowest priority.
register<work_t>(512) qdisc_all_sent;
register<work_t>(512) qdisc_upper_sent;

struct qdisc_port_t {
    bit<32> work_per_byte;  // 0 if the kernel does not schedule this port
    work_t all_sent;
    work_t upper_sent;
    bool overflows;
}

// At the start of egress.
control Qdisc(inout metadata_t meta, in bit<3> priority, out qdisc_port_t port) {
    bool enabled;

    action off() {
        enabled = false;
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action hand_over(bit<64> work_per_tick, bit<32> work_per_byte, bit<32> most_depth) {
        work_t now = (work_t)meta.clock * (work_t)work_per_tick;
        work_t all;
        work_t upper;
        qdisc_all_sent.read(all, (bit<32>)meta.egress_port);
        qdisc_upper_sent.read(upper, (bit<32>)meta.egress_port);
        all = all |-| now;
        upper = upper |-| now;
        work_t waiting = priority == 0 ? all |-| upper : (priority == 7 ? 0 : upper);
        meta.queue_depth = meta.queue_depth + waiting[63:32];
        port = { work_per_byte, now + all, now + upper, waiting[63:32] >= most_depth };
    }

    table ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { hand_over; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        port = { 0, 0, 0, false };
        mode.apply();
        if (enabled) {
            ports.apply();
        }
    }
}

// At its end, when the packet has the headers that it will leave with.
control QdiscHandOver(inout headers_t hdr, in metadata_t meta, in bit<3> priority,
                      in qdisc_port_t port) {
    action charge() {
        bit<16> framing = FRAMING_BYTES(hdr);
        bit<16> length = hdr.ipv4.isValid() ? hdr.ipv4.total_length + framing : meta.frame_bytes;
        if (meta.urgent && hdr.ipv4.isValid() && hdr.ipv4.dscp == DSCP_NOTICE) {
            length = NOTICE_BYTES;  // its IP length is the dropped segment's
        }
        work_t work = (work_t)length * (work_t)port.work_per_byte;
        qdisc_all_sent.write((bit<32>)meta.egress_port, port.all_sent + work);
        qdisc_upper_sent.write(
            (bit<32>)meta.egress_port, port.upper_sent + (priority == 0 ? 0 : work));
        hdr.ethernet.src[4:0] = meta.booking.queue != 0 ? meta.booking.queue : meta.queue_id;
    }

    apply {
        if (port.work_per_byte != 0) {
            charge();
        }
    }
}

#endif
