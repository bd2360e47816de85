// The packet generator's packets, which the controls take for the CPU's. The generator has too few
// applications to give each frame one, so an application holds up to eight, and repeats them all
// once for each. A packet's number says how many to skip. p4fabric/tofino/generator.py packs them.

#ifndef GENERATOR_P4
#define GENERATOR_P4

#include <arch.p4>

// In every pipe.
#if __TARGET_TOFINO__ == 2
const bit<7> GENERATOR_PORT = 6;
#else
const bit<7> GENERATOR_PORT = 68;
#endif
const bit<32> GENERATED_FRAME_BITS = 64 * 8;

#define SKIP_FRAME(name, next) \
    state name { packet.advance(GENERATED_FRAME_BITS); transition next; }

parser ParseEntrance(packet_in packet, in port_t device_port, out port_t port) {
    state start {
        transition select(device_port[6:0]) {
            GENERATOR_PORT: generated;
            default: received;
        }
    }

    state received {
        port = device_port;
        transition accept;
    }

    state generated {
        port = CPU_PORT;
        pktgen_timer_header_t timer;
        packet.extract(timer);
        transition select(timer.packet_id[2:0]) {
            0: accept;
            1: skip1; 2: skip2; 3: skip3; 4: skip4; 5: skip5; 6: skip6; 7: skip7;
        }
    }

    SKIP_FRAME(skip7, skip6) SKIP_FRAME(skip6, skip5) SKIP_FRAME(skip5, skip4)
    SKIP_FRAME(skip4, skip3) SKIP_FRAME(skip3, skip2) SKIP_FRAME(skip2, skip1)
    SKIP_FRAME(skip1, accept)
}

#endif
