#ifndef BLINK_TYPES_P4
#define BLINK_TYPES_P4

struct tcp_segment_t {
    bit<32> sequence;
    bit<4> header_words;
    bit<8> flags;
}

enum bit<8> BlinkEvent { NONE = 0, REROUTE = 1, BACKUP_WORKS = 2, BACKUP_FAILED = 3, RETURN = 4 }

struct blink_report_t {
    bit<8> event;  // a BlinkEvent
    bit<16> prefix;
    bit<8> hop;
    bit<16> stalled_flows;
    bit<16> active_flows;
    bit<32> hops_left;  // a bit for each
    bit<32> bin;  // as a target may hold back a digest that repeats the last
    // Of the flow that decided it.
    bit<32> src;
    bit<32> dst;
    bit<32> ports;
}

#endif
