// What INT and its per-architecture layer (int_arch.p4) share.

#ifndef INT_TYPES_P4
#define INT_TYPES_P4

typedef bit<14> queue_slot_t;  // a port and one of its queues
const bit<32> QUEUE_SLOTS = 16384;
const bit<32> REPORT_STREAMS = 4;
const bit<8> BURST_FALL = 4;

#endif
