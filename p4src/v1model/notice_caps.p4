// What holds FastLane's notices to their caps. tna/notice_caps.p4 offers the same controls.

#ifndef NOTICE_CAPS_P4
#define NOTICE_CAPS_P4

#include <arch.p4>
#include "traffic_manager.p4"

// BMv2 recirculates the whole of a packet that egress truncated.
#define CUT_AGAIN(bytes) truncate(bytes);

control NoticeMeter(in port_t port, out bool is_within) {
    meter(512, MeterType.packets) ports;

    apply {
        bit<2> color;
        ports.execute_meter((bit<32>)port, color);
        is_within = color == V1MODEL_METER_COLOR_GREEN;
    }
}

// A notice is one packet and one cell, so the top queue's depth counts them in either unit.
control NoticeBacklog(in port_t port, in bit<32> most_waiting, out bool has_room,
                      out bool is_spare) {
    apply {
        bit<32> all;
        bit<32> urgent;
        traffic_manager_port_depths.read(all, (bit<32>)port);
        traffic_manager_queue_depths.read(urgent, (bit<32>)(port ++ 5w7));
        has_room = urgent < most_waiting;
        is_spare = all == urgent;
    }
}

#endif
