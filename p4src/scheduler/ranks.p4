// A packet's bid, from which its day follows (Sharma, 2019, sections 4.2.3 and 5.2).
//
// Every policy is a floor and a cost. A packet bids the later of its floor and its flow's last bid
// plus that one's cost, so a flow stays in order. Fair queueing and the leaky bucket have today as
// their floor and a cost by length; deadlines and sizes have a later floor and no cost.
//
// Unlike the dissertation's, a bid is where the packet starts. So each row of the sketch can decide
// for itself, in one access, whether the packet is admitted, and no packet is too big for a calendar.

#ifndef SCHEDULER_RANKS_P4
#define SCHEDULER_RANKS_P4

#include <scheduler_arch.p4>
#include "../ecn.p4"
#include "../headers.p4"

const bit<16> ETHERNET_HEADER_BYTES = 14;

enum bit<2> Policy { BACKGROUND = 0, BY_SHARE = 1, BY_SLACK = 2, BY_SIZE = 3 }

// `is_idle` says that no flow has anything queued. `too_far` says that this one has too much.
control Ranks(inout headers_t hdr, inout metadata_t meta, in Pace pace, in bool is_idle,
              out bool too_far) {
    Crc32OfFive() flow_crc;
    Scale() scale_length;
    Scale() scale_slack;
    Scale() scale_clock;
    ClockLag() clock_lag;
    BidRow() row0;
    BidRow() row1;

    Policy policy;
    bit<32> share_factor = 0;
    bit<32> slack_factor = 0;
    bit<32> clock_factor = 0;
    bit<32> far_slack_ns = 0;
    bid_t class_reach = 0;
    bid_t mark_from = 0;
    bit<32> class_tenant = 0;
    bid_t offset = 0;
    cell_index_t region_base = 0;
    cell_index_t region_mask = 0;
    bid_t cell_memory = 0;

    action background() {
        policy = Policy.BACKGROUND;
    }

    // The flows of a tenant bid as one. Tenant 0 is none.
    action by_share(bit<32> per_byte, bid_t reach, bid_t mark, bit<32> tenant) {
        policy = Policy.BY_SHARE;
        share_factor = per_byte;
        class_reach = reach;
        mark_from = mark;
        class_tenant = tenant;
    }

    // Slack beyond `far_ns` is out of reach, and might wrap if it were scaled.
    action by_slack(bit<32> per_ns, bit<32> per_tick, bit<32> far_ns, bid_t reach) {
        far_slack_ns = far_ns;
        policy = Policy.BY_SLACK;
        slack_factor = per_ns;
        clock_factor = per_tick;
        class_reach = reach;
    }

    action by_size(bid_t reach) {
        policy = Policy.BY_SIZE;
        class_reach = reach;
    }

    table classes {
        key = {
            meta.scheduling.hint_kind: ternary @name("hint");
            hdr.ipv4.src: ternary @name("src");
            hdr.ipv4.dst: ternary @name("dst");
            hdr.ipv4.proto: ternary @name("proto");
            hdr.ports.isValid(): ternary @name("has_ports");
            meta.ports: ternary @name("ports");
        }
        actions = { background; by_share; by_slack; by_size; }
        default_action = background;
        size = 1024;
    }

    action postpone(bid_t by) {
        offset = by;
    }

    table sizes {
        key = { meta.scheduling.hint: lpm @name("bytes"); }
        actions = { postpone; NoAction; }
        const default_action = NoAction;
        size = 64;
    }

    // Bids are in a port's own days, so no two ports can share a cell.
    action region(cell_index_t base, cell_index_t mask, bid_t memory) {
        region_base = base;
        region_mask = mask;
        cell_memory = memory;
    }

    table regions {
        key = { meta.egress_port: exact @name("port"); }
        actions = { region; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        classes.apply();
        regions.apply();
        too_far = false;
        if (policy != Policy.BACKGROUND) {
            meta.booking.in_ring = true;
            if (class_tenant == 0) {
                flow_crc.apply(hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, 0,
                               meta.scheduling.flow);
            } else {
                meta.scheduling.flow = class_tenant;
            }

            bid_t cost = 0;
            if (policy == Policy.BY_SHARE) {
                scale_length.apply(
                    (bit<48>)(hdr.ipv4.total_length |+| ETHERNET_HEADER_BYTES), share_factor, cost);
            } else if (policy == Policy.BY_SIZE) {
                sizes.apply();
            } else {
                // Days last as long as their packets take, so deadlines are set against the clock.
                bid_t clock;
                bid_t lag;
                scale_clock.apply(meta.clock, clock_factor, clock);
                clock_lag.apply(meta.egress_port, clock - meta.scheduling.now,
                                is_idle ? 0 : class_reach >> 2, lag);
                scale_slack.apply((bit<48>)meta.scheduling.hint, slack_factor, offset);
                if (meta.scheduling.hint > far_slack_ns) {
                    offset = class_reach;
                }
                offset = offset + lag;
            }
            if (offset > class_reach) {
                offset = class_reach;
            }
            if (is_idle || pace == Pace.STILL) {
                cell_memory = 0;
            }
            if (is_idle) {
                offset = 0;
            }

            bid_t floor = meta.scheduling.now + offset;
            bid_t ahead;
            bid_t other;
            row0.apply(region_base | meta.scheduling.flow[15:0] & region_mask, floor, cost,
                       class_reach, cell_memory, ahead);
            row1.apply(region_base | meta.scheduling.flow[31:16] & region_mask, floor, cost,
                       class_reach, cell_memory, other);
            if (other < ahead) {
                ahead = other;
            }
            meta.scheduling.bid = floor + ahead;
            meta.scheduling.cost = cost;

            if (policy == Policy.BY_SHARE) {
                too_far = ahead >= class_reach;
                meta.booking.marks_itself = true;
                if (ahead >= mark_from && hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
                    hdr.ipv4.ecn = ECN_CONGESTED;
                }
            }
        }
    }
}

#endif
