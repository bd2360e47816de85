// What RCP and XCP both measure of a port, in control intervals of a power of two of clock ticks.

#ifndef FEEDBACK_PORT_LOAD_P4
#define FEEDBACK_PORT_LOAD_P4

#include "../headers.p4"
#include "../lib/curve.p4"
#include "../lib/queue_meter.p4"
#include "../lib/window.p4"

// The last four are of the interval that this packet ends, if it `restarts`.
struct port_load_t {
    cell_index_t port;
    bit<32> rate_kbps;
    bit<32> window;
    bool restarts;
    bool was_idle;
    bit<32> sent_bytes;
    // Twice the change that the traffic should make, in bytes, with gains of 1/2 for the spare
    // capacity and 1/4 for the standing queue. One of the two is 0.
    bit<32> spare_bytes;
    bit<32> excess_bytes;
}

// What arrived is what left, and what the queue grew by.
control PortLoad(in headers_t hdr, in metadata_t meta, out port_load_t load) {
    Curve(512) depth_bytes;
    WindowTurn(512) turn;
    WindowSum(512, true) sent;
    LeastDepth(512) standing;
    Exchange(512) backlogs;

    bit<32> supply = 0;
    bit<32> demand = 0;
    bit<32> idle_mask = 0;
    bit<32> elapsed = 0;
    bit<32> backlog = 0;
    bit<32> last_backlog = 0;
    bit<32> least = 0;
    bit<16> frame_bytes = 0;

    // `idle` has the bits of a pause after which a port counts as having been idle.
    action measure(bit<32> rate_kbps, bit<32> interval_bytes, bit<32> mask, bit<32> idle) {
        load.rate_kbps = rate_kbps;
        supply = interval_bytes;
        load.window = meta.clock[31:0] & mask;
        idle_mask = idle;
        frame_bytes = hdr.ipv4.total_length + 14;
    }

    table ports {
        key = { meta.egress_port: exact @name("port"); }
        actions = { measure; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action gather() {
        supply = supply + last_backlog;
        demand = load.sent_bytes + backlog;
        least = least >> 1;
        idle_mask = idle_mask & elapsed;
    }

    action add_standing() {
        demand = demand + least;
    }

    // A port that was silent may have been paused, with a long queue.
    action count_only_queue() {
        demand = backlog + least;
    }

    action compare() {
        load.spare_bytes = supply |-| demand;
        load.excess_bytes = demand |-| supply;
    }

    apply {
        load = { (cell_index_t)meta.egress_port, 0, 0, false, false, 0, 0, 0 };
        ports.apply();
        depth_bytes.apply(meta.queue_depth, backlog);
        turn.apply(load.port, load.window, elapsed);
        load.restarts = elapsed != 0;
        sent.apply(load.port, load.restarts, (bit<32>)frame_bytes, load.sent_bytes);
        standing.apply(load.port, load.restarts, backlog, least);
        if (load.restarts) {
            backlogs.apply(load.port, backlog, last_backlog);
            gather();
            if (idle_mask != 0) {
                load.was_idle = true;
                count_only_queue();
            } else {
                add_standing();
            }
            compare();
        }
    }
}

// Lowers a packet's allowance to this port's, if that is less.
control Allow(inout feedback_h feedback, in bit<32> allowed_kbps, in bit<32> interval_ns) {
    action limit() {
        feedback.allowed_kbps = LESSER(feedback.allowed_kbps, allowed_kbps);
        feedback.interval_ns = interval_ns;
    }

    apply {
        limit();
    }
}

#endif
