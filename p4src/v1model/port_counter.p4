#ifndef PORT_COUNTER_P4
#define PORT_COUNTER_P4

#include <arch.p4>

control PortCounter(in port_t port) {
    counter(512, CounterType.bytes) bytes;

    apply {
        bytes.count((bit<32>)port);
    }
}

#endif
