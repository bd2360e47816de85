// The packet generator's packets, which the controls take for the CPU's. The generator has too few
// applications to give each frame one, so an application holds up to eight, and repeats them all
// once for each. A packet's number says how many to skip. p4fabric/tofino/generator.py packs them.

#ifndef GENERATOR_P4
#define GENERATOR_P4

#include <arch.p4>
#include "../headers.p4"

const bit<32> GENERATED_FRAME_BITS = 64 * 8;

#define SKIP_FRAME(name, next) \
    state name { packet.advance(GENERATED_FRAME_BITS); transition next; }

parser ParseEntrance(packet_in packet, in port_t device_port, inout metadata_t meta) {
    state start {
        transition select(device_port[6:0]) {
            GENERATOR_PORT: internal;
            default: received;
        }
    }

    state received {
        meta.ingress_port = device_port;
        transition accept;
    }

    // Where a generated packet has its frame's addresses, one that recirculates has its EtherType.
    state internal {
        meta.ingress_port = CPU_PORT;
        bit<24> type_and_op = packet.lookahead<bit<120>>()[23:0];
        transition select(type_and_op[23:8], type_and_op[7:0]) {
#ifdef WITH_SUNDIAL
            (ETHERTYPE_COMMAND, (bit<8>)Op.CLOCK_COMMIT): commit;
#endif
            (ETHERTYPE_COMMAND, _): accept;
            default: generated;
        }
    }

#ifdef WITH_SUNDIAL
    state commit {
        meta.commits = true;
        transition accept;
    }
#endif

    state generated {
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
