// For a software switch whose ports are scheduled by Linux, after egress.
//
// The queue's number goes into the low bits of the source MAC, where the kernel's filters find it.
// What then waits in the kernel cannot be read, but can be worked out, as the link's rate is known.
// So it is added to the depth that egress sees, and a packet that would overfill it is dropped
// here, inside the switch. Ranges of priority have a virtual queue each: the lowest, the highest,
// whose packets never wait, and those between.

#ifndef QDISC_P4
#define QDISC_P4

#include "../headers.p4"

// An amount of link time, in units of queue depth with 32 bits after the point.
typedef bit<96> work_t;

control Qdisc(inout headers_t hdr, inout metadata_t meta, in bit<3> priority, out bool overflows) {
    // When the link will have sent all that it was given, and all above the lowest priority.
    register<work_t>(512) all_sent;
    register<work_t>(512) upper_sent;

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
        bit<32> port = (bit<32>)meta.egress_port;
        work_t now = (work_t)meta.clock * (work_t)work_per_tick;
        work_t all;
        work_t upper;
        all_sent.read(all, port);
        upper_sent.read(upper, port);
        all = all |-| now;
        upper = upper |-| now;

        work_t waiting = priority == 0 ? all |-| upper : priority == 7 ? 0 : upper;
        overflows = waiting[63:32] >= most_depth;
        work_t work = overflows ? 0 : (work_t)meta.frame_bytes * (work_t)work_per_byte;
        all_sent.write(port, now + all + work);
        upper_sent.write(port, now + upper + (priority == 0 ? 0 : work));
        meta.queue_depth = meta.queue_depth + waiting[63:32];
        hdr.ethernet.src[4:0] = meta.queue_id;
    }

    table ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { hand_over; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        overflows = false;
        mode.apply();
        if (enabled) {
            ports.apply();
        }
    }
}

#endif
