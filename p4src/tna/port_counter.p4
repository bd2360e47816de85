#ifndef PORT_COUNTER_P4
#define PORT_COUNTER_P4

#include <arch.p4>

control PortCounter(in port_t port) {
    Counter<bit<64>, port_t>(512, CounterType_t.BYTES) bytes;

    apply {
        bytes.count(port);
    }
}

#endif
