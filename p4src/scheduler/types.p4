// What the scheduler's controls share. docs/scheduling.md describes them.

#ifndef SCHEDULER_TYPES_P4
#define SCHEDULER_TYPES_P4

#include "../lib/types.p4"

// A day is one round of fair queueing, or one period. A bid is a day and a place within it. Both
// wrap, so they are only ever compared by their difference.
typedef bit<16> day_t;
typedef bit<32> bid_t;
#define DAY_OF(bid) bid[31:16]
#define IS_AFTER(day, other) ((int<16>)(day - other) > 0)
#define IS_POSITIVE(difference) (difference[15:15] == 0 && difference != 0)
#define IS_CALENDAR_OP(op) ((bit<8>)op & 0xFC == (bit<8>)Op.ROTATE)

// A host may put a hint in the destination MAC, which switches do not route by: a kind, then a value.
const bit<16> HINT_SLACK_NS = 0x0651;

const bit<16> ROTATE_SESSION = 24;
const bit<8> BOOKING = 24;  // a field list

// What moves a calendar on to its next day.
enum bit<2> Pace {
    LOGICAL = 0,   // egress, when it is given a packet of a later day
    PHYSICAL = 1,  // the packet generator
    POLLED = 2,    // the controller, where egress comes before the queues
    STILL = 3      // nothing, so days are fixed priorities
}

// Where a port's calendar stands.
struct days_t {
    day_t opened;  // its queue is served first, and all before it have drained
    day_t head;    // the earliest that takes packets
}

// The calendar's shape, the same for all of a switch's ports.
struct calendar_t {
    bit<5> first_queue;
    day_t ring_mask;   // the ring has one queue more than this
    day_t group_mask;  // clears the days within a group of queues, which is reused as a whole
    day_t span;        // from `opened` to the latest day that takes packets
    cell_index_t cell_mask;  // of each port's region of the sketch
    bool sees_depths;
    bool has_months;
    Pace pace;
}
const calendar_t NO_CALENDAR = { 0, 0, 0, 0, 0, false, false, Pace.STILL };

// What ingress tells egress, and what a packet keeps when it goes round.
struct booking_t {
    port_t port;
    day_t day;
    bit<32> arrival;
    bit<5> queue;
    bool in_ring;
    bool deferred;      // it waits in a month's queue, and must come back for its day's
    bool nudges;        // it starts a rotation even if its day is no news
    bool marks_itself;  // ECN goes by its flow's backlog, not the port's
    bool is_rotate;     // a clone that is to become a rotate packet
}

// A port's queues have drained up to this day.
struct drained_report_t {
    bit<16> port;
    day_t day;
    coarse_time_t time;  // as a target may hold back a digest that repeats the last
}

#ifdef WITH_PAUSES
// A relay's day has opened, or is to stay open. In egress, its marker says that the day is over.
enum bit<2> RelayStep { NONE = 0, OPEN = 1, KEEP = 2, OVER = 3 }
#endif

// What the shell is to do for the scheduler.
struct queue_orders_t {
    bool refuses;
    bool rotates;
    bit<5> first_queue;
    bool pauses;
    bit<32> paused;
#ifdef WITH_PAUSES
    RelayStep relay;
#endif
    bool reports;
    drained_report_t report;
}

struct scheduling_t {
    bool is_own;  // the packet is a calendar's, or has been deferred: nothing else need see it
    Op op;        // if it is a calendar's
    bit<16> hint_kind;
    bit<32> hint;
    bid_t bid;
    bid_t booked;  // the bid, held within the days that are open
    bid_t now;
    bid_t cost;
    bit<32> flow;
    queue_orders_t orders;
}

#endif
