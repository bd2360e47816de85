// A tick from the packet generator leaves by its port as a heartbeat, and counts a miss there. A
// heartbeat from the other end wipes that count.

#ifndef LIVENESS_P4
#define LIVENESS_P4

#include <arch.p4>
#include "headers.p4"

// A link that drops 10% loses this many in a row once in 10^8 ticks.
const bit<8> MISSES_ALLOWED = 8;

// What a packet tells of a port: `op` is TICK, HEARTBEAT or NONE.
struct pulse_t {
    Op op;
    port_t port;
}

// Forwards a tick or a heartbeat.
control Heartbeat(inout headers_t hdr, inout metadata_t meta, inout pulse_t pulse) {
    action show_controller() {
        REPACK(hdr.command.time, (coarse_time_t)meta.ingress_port);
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
        if (hdr.command.op == Op.TICK) {
            pulse = { Op.TICK, hdr.command.index[8:0] };
            hdr.command.op = Op.HEARTBEAT;
            meta.forward = true;
            meta.urgent = true;
            meta.egress_port = hdr.command.index[8:0];
        } else {
            pulse = { Op.HEARTBEAT, meta.ingress_port };
            probes.apply();
        }
    }
}

// Counts a port's misses, and reports when it falls silent or comes back.
control Liveness(inout metadata_t meta, in pulse_t pulse) {
    MissCounter() misses;

    bit<1> silent = 0;

    action report() {
        meta.link_changed = true;
        meta.link_report.port = (bit<16>)pulse.port;
        meta.link_report.silent = (bit<8>)silent;
        meta.link_report.time = COARSE_FABRIC_CLOCK;
    }

    // What the controller believes. Every tick is reported until that is right, so a lost report
    // costs one period.
    table known {
        key = {
            pulse.port: exact @name("port");
            silent: exact @name("silent");
        }
        actions = { NoAction; @defaultonly report; }
        const default_action = report;
        size = 512;
    }

    apply {
        IDLE_UNLESS(pulse.op != Op.NONE) {
            bit<8> missed = 0;
            if (pulse.op != Op.NONE) {
                misses.apply(pulse.port, pulse.op, missed);
            }
            if (missed > MISSES_ALLOWED) {
                silent = 1;
            }
            if (pulse.op == Op.TICK) {
                known.apply();
            }
        }
    }
}

#endif
