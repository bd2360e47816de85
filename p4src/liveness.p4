// A tick from the packet generator leaves by its port as a heartbeat, and counts a miss there. A
// heartbeat from the other end wipes that count.

#ifndef LIVENESS_P4
#define LIVENESS_P4

#include <arch.p4>
#include "headers.p4"

// A link that drops 10% loses this many in a row once in 10^8 ticks.
const bit<8> MISSES_ALLOWED = 8;

control Liveness(inout headers_t hdr, inout metadata_t meta) {
    MissCounter() misses;

    bit<1> silent = 0;

    action report() {
        meta.link_changed = true;
        meta.link_report.port = hdr.command.index;
        meta.link_report.silent = (bit<8>)silent;
        meta.link_report.time = COARSE(meta.clock);
    }

    // What the controller believes. Every tick is reported until that is right, so a lost report
    // costs one period.
    table known {
        key = {
            meta.egress_port: exact @name("port");
            silent: exact @name("silent");
        }
        actions = { NoAction; @defaultonly report; }
        const default_action = report;
        size = 512;
    }

    action show_controller() {
        hdr.command.time = (coarse_time_t)meta.ingress_port;
        meta.forward = true;
        meta.urgent = true;
        meta.egress_port = CPU_PORT;
    }

    // Link discovery: while the controller lists their mark, it is shown the heartbeats that have
    // it. Otherwise a host could flood the CPU with them.
    table probes {
        key = { hdr.command.token[31:16]: exact @name("mark"); }
        actions = { show_controller; NoAction; }
        const default_action = NoAction;
        size = 1;
    }

    apply {
        port_t port = meta.ingress_port;
        if (hdr.command.op == Op.TICK) {
            port = hdr.command.index[8:0];
        }
        bit<8> missed;
        misses.apply(port, hdr.command.op, missed);
        if (hdr.command.op == Op.TICK) {
            hdr.command.op = Op.HEARTBEAT;
            meta.forward = true;
            meta.urgent = true;
            meta.egress_port = port;
            if (missed > MISSES_ALLOWED) {
                silent = 1;
            }
            known.apply();
        } else {
            probes.apply();
        }
    }
}

#endif
