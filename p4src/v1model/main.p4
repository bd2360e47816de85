// The fabric on v1model, with every feature compiled in and switched on by a table.

#define WITH_ATTACKS
#define WITH_BLACK_BOXES
#define WITH_BLINK
#define WITH_CODEL
#define WITH_CONGA
#define WITH_DETAIL
#define WITH_EDGE
#define WITH_FASTLANE
#define WITH_FLOW_RADAR
#define WITH_HEAVY_HITTERS
#define WITH_HPCC
#define WITH_INT
#define WITH_LINK_LOAD
#define WITH_LOSS_RADAR
#define WITH_PRESTO
#define WITH_PRIORITIES
#define WITH_PROBING
#define WITH_RCP
#define WITH_SCHEDULER
#define WITH_ALL_CALENDARS
#define WITH_PAUSES
#define WITH_SUNDIAL
#define WITH_XCP

#include <arch.p4>
#include "../fabric.p4"
#ifdef WITH_BLINK
#include "../blink/blink.p4"
#endif
#include "../diagnosis.p4"
#include "../probes.p4"
#include "../edge/edge.p4"
#include "../faults.p4"
#ifdef WITH_PROBING
#include "../probing.p4"
#endif
#include "notice_shell.p4"
#include "qdisc.p4"
#include "scheduler_shell.p4"

const bit<3> TOP_PRIORITY = 7;
#define IS_GENERATED(op) \
    (op == Op.TICK || op == Op.CLOCK_TICK || op == Op.CLOCK_CHECK || op == Op.DELAY_TICK \
     || op == Op.DAY_TICK)
const bit<32> INGRESS_CLONE = 1;
const bit<32> EGRESS_CLONE = 2;
const bit<32> RECIRCULATED = 4;

@noWarn("uninitialized-use")  // headers start invalid
parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard_metadata) {
    FabricParser() fabric;

    state start {
        fabric.apply(packet, hdr, meta);
        transition accept;
    }
}

control VerifyIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(
            hdr.ipv4.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata) {
    Forwarding() forwarding;
#ifdef WITH_BLINK
    Blink() blink;
#endif
    Faults() faults;
    Probes() probes;
    ProbeExit() probe_exit;
#ifdef WITH_PROBING
    Probing() probing;
#endif
    AclAudit() acl_audit;
    BlackBoxExit() box_exit;
    Telemetry() telemetry;
    @name("fastlane") NoticeEntry() notice_entry;
    @name("fastlane") NoticeGate() notice_gate;
    BlackBoxEntrance() box_entrance;
    QueueSignals(false) arrivals;
    @name("scheduler") SchedulerEntry() scheduler_entry;
    Scheduler() scheduler;
    QueueOrders() queue_orders;
    Edge() edge;

    apply {
        meta.ingress_port = standard_metadata.ingress_port;
        // BMv2's stand-in for a packet generator may tick, but neither read nor clear.
        if (meta.ingress_port == TICKER_PORT) {
            if (hdr.command.isValid() && IS_GENERATED(hdr.command.op)) {
                meta.ingress_port = CPU_PORT;
            }
        }
        meta.clock = standard_metadata.ingress_global_timestamp;
        // A segment that ends within its options, as a notice of a drop does, is still routed.
        meta.malformed = meta.malformed
            || standard_metadata.parser_error != error.NoError && !hdr.tcp.isValid();
        meta.bad_checksum = standard_metadata.checksum_error == 1;
        meta.recirculated = standard_metadata.instance_type == RECIRCULATED;
        meta.commits = meta.recirculated && hdr.clock_state.isValid();

        calendar_t calendar = NO_CALENDAR;
        bool schedules;
        bool is_notice = false;
        scheduler_entry.apply(hdr, meta, schedules, calendar);
        if (!(schedules && meta.scheduling.is_own)) {
            probe_t probe;
            probes.apply(hdr, meta, probe);
            bool is_hosts_probe = false;
#ifdef WITH_PROBING
            probing.apply(hdr, meta, is_hosts_probe);
#endif
            box_exit.apply(hdr, meta);
            bool wants_notice;
            notice_entry.apply(hdr, meta, is_notice, wants_notice);
            forwarding.apply(hdr, meta);
#ifdef WITH_BLINK
            // What a probe tells holds only for the path that the routes give it.
            if (!is_hosts_probe && !probe.is_probe) {
                blink.apply(hdr, meta);
            }
#endif
            faults.apply(hdr, meta);
            if (probe.is_probe) {
                probe_exit.apply(hdr, meta, probe);
            } else if (is_notice) {
                // No host sent it, so telemetry leaves it out.
                notice_gate.apply(meta);
            } else if (!is_hosts_probe) {
                if (wants_notice) {
                    meta.traffic_manager.deflect_on_drop = 1;
                }
                acl_audit.apply(hdr, meta);
                telemetry.apply(hdr, meta);
                box_entrance.apply(hdr, meta);
            }
        }
        if (schedules) {
            scheduler.apply(hdr, meta, calendar);
            queue_orders.apply(meta);
        }
        if (!is_notice) {
            edge.apply(hdr, meta);
        }

        if (meta.link_changed) {
            digest(1, meta.link_report);
#ifdef WITH_BLINK
        } else if (meta.blink.event != BlinkEvent.NONE) {
            digest(1, meta.blink);
#endif
        } else if (meta.alarm.kind != AlarmKind.NONE) {
            digest(1, meta.alarm);
        }
        if (meta.int_note.report != Report.NONE) {
            clone_preserving_field_list(CloneType.I2E, (bit<32>)REPORT_SESSION, INT_NOTE);
        }
        if (meta.urgent) {
            standard_metadata.priority = TOP_PRIORITY;
        } else {
            standard_metadata.priority = (bit<3>)meta.queue_id;
        }
        if (meta.forward) {
            standard_metadata.egress_spec = meta.egress_port;
            arrivals.apply(meta.egress_port, (bit<5>)standard_metadata.priority,
                           standard_metadata.packet_length);
        } else if (meta.to_children) {
            standard_metadata.mcast_grp = SUNDIAL_GROUP;
        } else {
            mark_to_drop(standard_metadata);
        }
    }
}

control egress(inout headers_t hdr, inout metadata_t meta,
               inout standard_metadata_t standard_metadata) {
    NoticeExit() notice_exit;
    MakeNotice() make_notice;
    NoticeOfShed() notice_of_shed;
    Codel() codel;
    Departure() departure;
    QueueSignals(true) departures;
    IntReport() int_report;
    Qdisc() qdisc;
    QdiscHandOver() hand_over;
    LimiterBacklog() limiter_backlog;
    LimiterCharge() limiter_charge;
    AcdcExit() acdc_exit;
    @name("scheduler") SchedulerExit() scheduler_exit;
    RotationStart() rotation_start;
    GoRound() go_round;

    apply {
        meta.clock = standard_metadata.egress_global_timestamp;
        meta.queue_id = (bit<5>)standard_metadata.priority;
        meta.queue_depth = (bit<32>)standard_metadata.deq_qdepth;
        meta.frame_bytes = (bit<16>)standard_metadata.packet_length;
        qdisc_port_t kernel;
        qdisc.apply(meta, standard_metadata.priority, kernel);
        if (meta.edge.drain != 0) {
            limiter_backlog.apply(meta, kernel.overflows);
        }
        bool goes_round;
        bool watches_days;
        scheduler_exit.apply(hdr, meta, goes_round, watches_days);
        bool sheds = kernel.overflows;
        bool is_copy = standard_metadata.instance_type == INGRESS_CLONE
            || standard_metadata.instance_type == EGRESS_CLONE;
        bool is_dropped;
        notice_exit.apply(meta, standard_metadata.instance_type, is_dropped);
        if (!sheds && !is_copy && !is_dropped) {
            codel.apply(hdr, meta, sheds);
        }
        if (is_dropped) {
            make_notice.apply(hdr);
            truncate(NOTICE_BYTES);
            recirculate_preserving_field_list(NO_FIELDS);
        } else if (goes_round) {
            go_round.apply(meta);
        } else if (sheds) {
            notice_of_shed.apply(meta);
            mark_to_drop(standard_metadata);
        } else if (is_copy) {
            bool withheld;
            int_report.apply(hdr, meta, withheld);
            truncate((bit<32>)(hdr.report.head.total_length + ETHERNET_BYTES));
            if (withheld) {
                mark_to_drop(standard_metadata);
            }
        } else {
            departures.apply(meta.egress_port, meta.queue_id, meta.queue_depth);
            departure.apply(hdr, meta);
            acdc_exit.apply(hdr, meta.edge);
            hand_over.apply(hdr, meta, standard_metadata.priority, kernel);
            if (meta.edge.drain != 0) {
                limiter_charge.apply(hdr, meta);
            }
            if (hdr.sundial.isValid() && hdr.clock_state.isValid()) {
                recirculate_preserving_field_list(NO_FIELDS);
            }
            if (meta.int_note.report != Report.NONE) {
                clone_preserving_field_list(CloneType.E2E, (bit<32>)REPORT_SESSION, INT_NOTE);
            } else if (watches_days && meta.booking.in_ring) {
                // A packet can be cloned only once, so after a report the next one does this.
                rotation_start.apply(meta);
                if (meta.booking.is_rotate) {
                    clone_preserving_field_list(CloneType.E2E, (bit<32>)ROTATE_SESSION, BOOKING);
                }
            }
        }
    }
}

control UpdateIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.report.head.isValid(), REPORT_CHECKSUM_FIELDS, hdr.report.head.checksum,
                        HashAlgorithm.csum16);
        update_checksum(
            hdr.ipv4.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), VerifyIpv4(), ingress(), egress(), UpdateIpv4(), Emit()) main;
