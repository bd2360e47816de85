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
#include "../lib/count_min.p4"

const bit<16> ETHERNET_HEADER_BYTES = 14;

enum bit<2> Policy { BACKGROUND = 0, BY_SHARE = 1, BY_SLACK = 2, BY_SIZE = 3 }

// What can be known of a packet before its port is.
struct class_t {
    Policy policy;
    bid_t cost;
    bid_t reach;
    bid_t mark_from;
    cell_index_t offset0;
    cell_index_t offset1;
    bit<32> slack_factor;
    bit<32> clock_factor;
    bit<32> far_slack_ns;
}

// `ahead` counts from today's dawn. Each row says how much further the flow could go.
struct rank_t {
    bid_t ahead;
    bid_t spare0;
    bid_t spare1;
}
// A condition of Tofino's can test one word.
#define IF_TOO_FAR(rank) if (rank.spare0 == 0) if (rank.spare1 == 0)

control Classify(in headers_t hdr, inout metadata_t meta, in cell_index_t cell_mask,
                 inout class_t kind) {
    Crc32OfFive() flow_crc;
    ScaleLength() scale_length;

    bit<32> share_factor = 0;
    bit<32> class_tenant = 0;
    bit<16> frame_bytes;

    action background() {
        kind.policy = Policy.BACKGROUND;
    }

    // The flows of a tenant bid as one. Tenant 0 is none.
    action by_share(bit<32> per_byte, bid_t reach, bid_t mark, bit<32> tenant) {
        kind.policy = Policy.BY_SHARE;
        share_factor = per_byte;
        kind.reach = reach;
        kind.mark_from = mark;
        class_tenant = tenant;
    }

#ifdef WITH_ALL_CALENDARS
    // Slack beyond `far_ns` is out of reach, and might wrap if it were scaled.
    action by_slack(bit<32> per_ns, bit<32> per_tick, bit<32> far_ns, bid_t reach) {
        kind.far_slack_ns = far_ns;
        kind.policy = Policy.BY_SLACK;
        kind.slack_factor = per_ns;
        kind.clock_factor = per_tick;
        kind.reach = reach;
    }

    action by_size(bid_t reach) {
        kind.policy = Policy.BY_SIZE;
        kind.reach = reach;
    }
#endif

    table classes {
        key = {
            meta.scheduling.hint_kind: ternary @name("hint");
            hdr.ipv4.src: ternary @name("src");
            hdr.ipv4.dst: ternary @name("dst");
            hdr.ipv4.proto: ternary @name("proto");
            hdr.ports.isValid(): ternary @name("has_ports");
            meta.ports: ternary @name("ports");
        }
        actions = {
            background;
            by_share;
#ifdef WITH_ALL_CALENDARS
            by_slack;
            by_size;
#endif
        }
        default_action = background;
        size = 1024;
    }

    action measure() {
        frame_bytes = hdr.ipv4.total_length |+| ETHERNET_HEADER_BYTES;
    }

    action find_cells() {
        kind.offset0 = meta.scheduling.flow[15:0] & cell_mask;
        kind.offset1 = meta.scheduling.flow[31:16] & cell_mask;
    }

    apply {
        classes.apply();
        IDLE_UNLESS(kind.policy != Policy.BACKGROUND) {
            if (class_tenant == 0) {
                flow_crc.apply(hdr.ipv4.src, hdr.ipv4.dst, meta.ports, (bit<32>)hdr.ipv4.proto, 0,
                               meta.scheduling.flow);
            } else {
                meta.scheduling.flow = class_tenant;
            }
            find_cells();
            measure();
            scale_length.apply(frame_bytes, share_factor, kind.cost);
        }
    }
}

#ifdef WITH_ALL_CALENDARS
// How far past today's dawn a packet's floor is, by its size or its deadline.
control Postponement(in metadata_t meta, in class_t kind, in bool is_idle, out bid_t offset) {
    Scale() scale_slack;
    Scale() scale_clock;
    ClockLag() clock_lag;

    action postpone(bid_t by) {
        offset = by;
    }

    table sizes {
        key = { meta.scheduling.hint: lpm @name("bytes"); }
        actions = { postpone; NoAction; }
        const default_action = NoAction;
        size = 64;
    }

    apply {
        offset = 0;
        if (kind.policy == Policy.BY_SIZE) {
            sizes.apply();
        } else if (kind.policy == Policy.BY_SLACK) {
            // Days last as long as their packets take, so deadlines are set against the clock.
            bid_t clock;
            bid_t lag;
            scale_clock.apply(meta.clock, kind.clock_factor, clock);
            clock_lag.apply(meta.egress_port, clock - meta.scheduling.now,
                            is_idle ? 0 : kind.reach >> 2, lag);
            scale_slack.apply((bit<48>)meta.scheduling.hint, kind.slack_factor, offset);
            if (meta.scheduling.hint > kind.far_slack_ns) {
                offset = kind.reach;
            }
            offset = offset + lag;
        }
        offset = is_idle ? 0 : LESSER(offset, kind.reach);
    }
}
#endif

// `is_idle` says that no flow has anything queued.
control Ranks(inout headers_t hdr, inout metadata_t meta, in Pace pace, in class_t kind,
              in day_t today, in bool is_idle, inout rank_t rank) {
#ifdef WITH_ALL_CALENDARS
    @name("ranks") Postponement() postponement;
#endif
    CountMinRows(REACH) bids;

    cell_index_t region_base = 0;
    bid_t cell_memory = 0;
    bid_t ahead0 = 0;
    bid_t ahead1 = 0;
    bid_t unmarked0;
    bid_t unmarked1;

    // Bids are in a port's own days, so no two ports can share a cell.
    action region(cell_index_t base, bid_t memory) {
        region_base = base;
        cell_memory = memory;
    }

    table regions {
        key = { meta.egress_port: exact @name("port"); }
        actions = { region; NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    // The lesser row is past a limit only if both are, which Tofino so knows a stage sooner.
    action compare() {
        rank = { LESSER(ahead0, ahead1), kind.reach |-| ahead0, kind.reach |-| ahead1 };
        unmarked0 = kind.mark_from |-| ahead0;
        unmarked1 = kind.mark_from |-| ahead1;
    }

    apply {
        regions.apply();
#ifdef WITH_ALL_CALENDARS
        bid_t offset;
        postponement.apply(meta, kind, is_idle, offset);
#define FLOOR (meta.scheduling.now + offset)
#else
#define FLOOR meta.scheduling.now
#endif
        bool forgets = is_idle || pace == Pace.STILL;
        bids.apply(region_base, kind.offset0, kind.offset1, today, FLOOR, kind.cost, kind.reach,
                   cell_memory, forgets, ahead0, ahead1);
        compare();
#ifdef WITH_ALL_CALENDARS
        meta.scheduling.bid = FLOOR + rank.ahead;
        meta.scheduling.cost = kind.cost;
        rank.ahead = rank.ahead + offset;
        if (kind.policy != Policy.BY_SHARE) {
            rank.spare0 = 1;
        } else
#endif
        {
            meta.booking.marks_itself = true;
            if (unmarked0 == 0 && hdr.ipv4.ecn != ECN_NOT_CAPABLE) {
                if (unmarked1 == 0) {
                    hdr.ipv4.ecn = ECN_CONGESTED;
                }
            }
        }
    }
}

#endif
