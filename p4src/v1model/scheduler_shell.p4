// How the scheduler's wishes reach v1model and the engine's traffic manager.

#ifndef SCHEDULER_SHELL_P4
#define SCHEDULER_SHELL_P4

#include "../scheduler/egress.p4"

const bit<32> OWN_PACKET_BYTES = 60;

control QueueOrders(inout metadata_t meta) {
    apply {
        meta.traffic_manager.queue = meta.booking.queue;
        meta.traffic_manager.port = meta.booking.port;
        meta.traffic_manager.rank = meta.scheduling.bid;
        meta.traffic_manager.rank_floor = meta.scheduling.now;
        meta.traffic_manager.rank_cost = meta.scheduling.cost;
        meta.traffic_manager.flow = meta.scheduling.flow;
        if (meta.scheduling.orders.refuses) {
            meta.traffic_manager.requests = TM_REFUSE;
        }
        if (meta.scheduling.orders.rotates) {
            meta.traffic_manager.requests = TM_ROTATE;
            meta.traffic_manager.first_queue = meta.scheduling.orders.first_queue;
        }
        if (meta.scheduling.orders.pauses) {
            meta.traffic_manager.requests = meta.traffic_manager.requests | TM_PAUSE;
            meta.traffic_manager.paused = meta.scheduling.orders.paused;
        }
        if (meta.scheduling.orders.reports) {
            digest(1, meta.scheduling.orders.report);
        }
    }
}

// Sends a deferred packet, or one of the calendar's own, back to ingress.
control GoRound(in metadata_t meta) {
    apply {
        if (meta.booking.deferred) {
            recirculate_preserving_field_list(BOOKING);
        } else {
            truncate(OWN_PACKET_BYTES);
            recirculate_preserving_field_list(NO_FIELDS);
        }
    }
}

#endif
