// Load balancing beyond the flow's hash. Each kind either changes the salt with which Ecmp then
// hashes, or picks the port itself. Weights need nothing here: they are shares of Ecmp's buckets.

#ifndef BALANCER_P4
#define BALANCER_P4

#ifdef WITH_CONGA
#define WITH_FLOWLETS
#include "conga.p4"
#endif
#ifdef WITH_DETAIL
#define WITH_SCATTER
#include "detail.p4"
#endif
#if defined(WITH_FLOWLETS) || defined(WITH_SCATTER)
#define WITH_BALANCER

#include <random.p4>
#include "../lib/flowlets.p4"
#include "../routing.p4"

const bit<32> FLOWLET_ROW_CELLS = 8192;

// `arriving_mac` is the packet's source MAC, from before routing.
control Balancer(inout headers_t hdr, inout metadata_t meta, in bit<48> arriving_mac,
                 inout group_t group) {
    RandomDraw() draw;
#ifdef WITH_FLOWLETS
    Crc32OfFive() flow_crc;
    FlowletSketch(FLOWLET_ROW_CELLS) flowlets;
#endif
#ifdef WITH_CONGA
    @name("conga") CongaTables() conga_tables;
    @name("conga") CongaUplink() conga_uplink;
#endif
#ifdef WITH_DETAIL
    Detail() detail;
#endif

    bool by_packet = false;
    bool by_flowlet = false;
    bool by_congestion = false;
    coarse_time_t flowlet_gap = 0;

    action off() {
    }

    action scatter() {
        by_packet = true;
    }

    action switch_flowlets(coarse_time_t gap) {
        by_flowlet = true;
        flowlet_gap = gap;
    }

    action steer_flowlets(coarse_time_t gap) {
        by_congestion = true;
        flowlet_gap = gap;
    }

    table mode {
        actions = { off; scatter; switch_flowlets; steer_flowlets; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        IDLE_UNLESS(by_packet || by_flowlet || by_congestion) {
            bit<16> drawn;
            draw.apply(drawn);
#ifdef WITH_SCATTER
            if (by_packet) {
                group.salt = (bit<32>)drawn;
            }
#endif
#ifdef WITH_DETAIL
            detail.apply(meta, drawn, group);
#endif
#ifdef WITH_FLOWLETS
            bit<8> proposal = drawn[7:0];
            bit<8> route = 0;
            bool has_flowlet = by_flowlet && group.chosen;
#ifdef WITH_CONGA
            conga_t conga = { false, 0, 0, 0, 0 };
            conga_tables.apply(hdr, meta, arriving_mac, conga, proposal);
            has_flowlet = has_flowlet || conga.is_leaving;
#endif
            bit<32> flow = 0;
            IDLE_UNLESS(has_flowlet) {
                flow_crc.apply(
                    0, hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, flow);
            }
            if (has_flowlet) {
                flowlets.apply(flow, COARSE(meta.clock), flowlet_gap, proposal, route);
            }
            if (by_flowlet) {
                group.salt = group.salt + (bit<32>)route;
            }
#ifdef WITH_CONGA
            conga_uplink.apply(hdr, meta, conga, route, group.chosen);
#endif
#endif
        }
    }
}

#endif
#endif
