// What holds FastLane's notices to their caps. v1model/notice_caps.p4 offers the same controls.

#ifndef NOTICE_CAPS_P4
#define NOTICE_CAPS_P4

#include <arch.p4>

#define CUT_AGAIN(bytes)

control NoticeMeter(in port_t port, out bool is_within) {
    Meter<port_t>(512, MeterType_t.PACKETS) ports;

    apply {
        bit<8> color = ports.execute(port);
        is_within = false;
        if (color == (bit<8>)MeterColor_t.GREEN) {
            is_within = true;
        }
    }
}

// Ingress does not see the queues, so the meter alone decides.
control NoticeBacklog(in port_t port, in bit<32> most_waiting, out bool has_room,
                      out bool is_spare) {
    apply {
        has_room = true;
        is_spare = false;
    }
}

#endif
