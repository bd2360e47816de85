// What a host's first switch does to its TCP: AC/DC, and the rate limiters. It is for v1model.
// A packet between two hosts of one switch takes both halves, in one pass.

#ifndef EDGE_P4
#define EDGE_P4

#include "acdc.p4"
#include "limiters.p4"

// A window is only ever lowered. It is rounded up to its scale, or it might not hold a segment.
control LowerWindow(inout tcp_h tcp, in bit<4> peer_scale, in bit<32> limit) {
    apply {
        bit<4> scale = tcp.syn == 1 ? 0 : peer_scale;
        bit<32> window = (limit - 1 >> scale) + 1;
        if (window < (bit<32>)tcp.window) {
            tcp.window = window[15:0];
            edge_events.count((bit<32>)EdgeEvent.WINDOW_LOWERED);
        }
    }
}

control Edge(inout headers_t hdr, inout metadata_t meta) {
    ReadOffer() read_offer;
    EditableSum() editable;
    MendChecksum() mend;
    FindConnection(true) find_sender;
    FindConnection(false) find_receiver;
    KeepConnection() keep_sender;
    KeepConnection() keep_receiver;
    TakeAck() take_ack;
    AcdcFromHost() acdc_from_host;
    AcdcToHost() acdc;
    FindTenant() data_limiter;
    FindTenant() ack_limiter;
    Spring() spring;
    LowerWindow() lower_window;
    counter(1, CounterType.packets) policed;

    bool enabled;
    bool enforces = false;
    bool polices = false;
    bool limits = false;
    bool tracks = false;
    table_plan_t plan = { 0, 0, 0 };
    bit<8> acdc_least = 0;
    bit<8> spring_least = 0;
    bit<32> spring_beta = 0;
    bool from_host = false;
    bit<32> unseen_bytes = 0;  // 0 unless it goes to a host

    action off() {
        enabled = false;
    }

    // The least windows are in segments, and 0 for what is not in use.
    action on(bit<13> mask, bit<48> idle_ticks, bit<48> linger_ticks, bit<8> least_acdc,
              bit<1> police, bit<1> has_tenants, bit<8> least_spring, bit<32> beta) {
        enabled = true;
        enforces = least_acdc != 0;
        polices = police == 1;
        limits = has_tenants == 1;
        tracks = least_acdc | least_spring != 0;
        plan = { mask, idle_ticks, linger_ticks };
        acdc_least = least_acdc;
        spring_least = least_spring;
        spring_beta = beta;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    action enter() {
        from_host = true;
    }

    table entrances {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { enter; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    action leave(bit<32> link_bytes) {
        unseen_bytes = link_bytes;
    }

    table exits {
        key = { meta.egress_port: exact @name("port"); }
        actions = { leave; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        mode.apply();
        if (!enabled) {
            return;
        }
        if (!meta.forward || !hdr.ipv4.isValid()) {
            return;
        }
        entrances.apply();
        exits.apply();
        tenant_t tenant = NO_TENANT;
        bit<96> flow = hdr.ipv4.src ++ hdr.ipv4.dst ++ meta.ports;
        if (limits && from_host) {
            data_limiter.apply(hdr, flow, meta.egress_port, meta.clock, tenant, meta.edge.drain);
            if (tenant.queue != 0) {
                meta.queue_id = (bit<5>)tenant.queue;
                meta.urgent = false;  // or a tenant could pass its limit by setting a DSCP
            }
        }
        if (!hdr.tcp.isValid()) {
            return;
        }

        bit<16> sum;
        editable.apply(hdr, sum);
        offer_t offer = { false, 0, 0 };
        if (tracks && hdr.tcp.syn == 1) {
            read_offer.apply(hdr.tcp.words, meta.syn_options, offer);
        }
        connection_t c;
        visit_t visit = { false, false, 0, flow, 0, 0 };
        if (tracks && from_host) {
            find_sender.apply(hdr.tcp, offer, meta.clock, plan, visit, c);
            bit<32> payload_bytes = TCP_PAYLOAD_BYTES(hdr);
            bool exceeds = false;
            if (enforces) {
                acdc_from_host.apply(hdr, visit, c, payload_bytes, exceeds);
            }
            if (exceeds && polices) {
                policed.count(0);
                meta.forward = false;
                meta.traffic_manager.requests = meta.traffic_manager.requests | TM_REFUSE;
                meta.traffic_manager.port = meta.egress_port;
                return;
            }
            bit<32> end = hdr.tcp.sequence + payload_bytes + (bit<32>)hdr.tcp.fin;
            if (IS_BEYOND(end, c.next)) {
                c.next = end;
            }
            keep_sender.apply(meta.clock, plan, visit, c);
        }

        if (unseen_bytes != 0) {
            bool is_ack = hdr.tcp.ack == 1 && hdr.tcp.rst == 0;
            flow = hdr.ipv4.dst ++ hdr.ipv4.src ++ meta.ports[15:0] ++ meta.ports[31:16];
            tenant = NO_TENANT;
            if (limits && is_ack) {
                ack_limiter.apply(hdr, flow, meta.ingress_port, meta.clock, tenant, _);
            }
            // On a SYN, the flag would agree to ECN.
            if (tenant.kind == Limiter.DEM && hdr.tcp.syn == 0
                    && tenant.backlog_bytes > tenant.low_bytes) {
                hdr.tcp.ece = 1;
                edge_events.count((bit<32>)EdgeEvent.ECE_SET);
            }
            if (tracks) {
                visit = { false, false, 0, flow, 0, 0 };
                find_receiver.apply(hdr.tcp, offer, meta.clock, plan, visit, c);
                if (is_ack) {
                    take_ack.apply(hdr.tcp, unseen_bytes, visit, c);
                }
                if (is_ack && c.is_open == 1) {
                    bit<32> limit = MOST_WINDOW_BYTES;
                    if (enforces) {
                        acdc.apply(hdr, meta.clock, visit, c, acdc_least, limit);
                    }
                    if (tenant.kind == Limiter.SPRING) {
                        spring.apply(tenant, visit, c, spring_beta, spring_least, limit);
                    }
                    lower_window.apply(hdr.tcp, c.peer_scale, limit);
                }
                keep_receiver.apply(meta.clock, plan, visit, c);
                meta.edge.restores_ecn = enforces && hdr.tcp.enforced == 1;
                meta.edge.counts_marks = c.is_open & ~hdr.tcp.syn == 1;
                meta.edge.index = visit.index;
                if (enforces && hdr.marks.isValid()) {
                    strip_marks(hdr.marks, hdr.tcp.words, hdr.ipv4.total_length);
                }
            }
        }
        mend.apply(hdr, sum);
    }
}

#endif
