// What the engine's traffic manager offers beyond v1model, to any program. The engine goes by the
// names here, and to BMv2 they are ordinary metadata and registers. See docs/traffic-manager.md.

#ifndef TRAFFIC_MANAGER_P4
#define TRAFFIC_MANAGER_P4

#include <core.p4>
#include <v1model.p4>

// Bits of `requests`. They are served at the end of ingress, even if the packet is dropped.
const bit<8> TM_ROTATE = 1;  // make `first_queue` the first of the ring at `port`
const bit<8> TM_PAUSE = 2;   // pause the queues in `paused` at `port`, and resume the others
const bit<8> TM_REFUSE = 4;  // count the drop of this packet as congestion at `port`

// The `instance_type` of what `deflect_on_drop` sends through egress.
const bit<32> TM_DEFLECTED = 7;

// The program's metadata has a member of this type, which must be named `traffic_manager`.
struct traffic_manager_t {
    bit<5> queue;  // unless 0, this takes the place of standard_metadata.priority
    bit<8> requests;
    bit<9> port;
    bit<5> first_queue;
    bit<32> paused;
    bit<1> deflect_on_drop;  // if its queue has no room, egress still sees it

    // Only for the engine's models of other queues.
    bit<32> rank;        // which wraps
    bit<32> rank_floor;  // the least that a packet could have had
    bit<32> rank_cost;   // what fair queueing charges the flow for this packet, or else 0
    bit<32> flow;
}

// What waits, in the unit of enq_qdepth. BMv2 leaves them 0.
register<bit<32>>(512) traffic_manager_port_depths;
register<bit<32>>(512 * 32) traffic_manager_queue_depths;  // at port ++ queue

#endif
