// The fabric on Tofino. A profile is routing and the features named by -DWITH_<FEATURE>.

#include <arch.p4>
#include "../fabric.p4"
#include "bridge.p4"
#include "clots.p4"
#include "generator.p4"
#ifdef WITH_FASTLANE
#include "../fastlane.p4"
#endif

const bit<3> LINK_REPORT = 1;
const bit<3> ALARM = 3;
const QueueId_t URGENT_QUEUE = 7;

parser ParseIngress(packet_in packet, out headers_t hdr, out metadata_t meta,
                    out ingress_intrinsic_metadata_t intrinsic) {
    ParseEntrance() entrance;
    FabricParser() fabric;

    state start {
        packet.extract(intrinsic);
        packet.advance(PORT_METADATA_SIZE);
        meta.ports = 0;
        meta.malformed = false;
        meta.forward = false;
        meta.urgent = false;
        meta.drop_reason = DropReason.NONE;
        meta.link_changed = false;
        meta.clock = intrinsic.ingress_mac_tstamp;
        entrance.apply(packet, intrinsic.ingress_port, meta);
        fabric.apply(packet, hdr, meta);
        transition accept;
    }
}

control ingress(inout headers_t hdr, inout metadata_t meta,
                in ingress_intrinsic_metadata_t intrinsic,
                in ingress_intrinsic_metadata_from_parser_t from_parser,
                inout ingress_intrinsic_metadata_for_deparser_t for_deparser,
                inout ingress_intrinsic_metadata_for_tm_t for_queues) {
    Forwarding() forwarding;
    Telemetry() telemetry;
    FillBridge() bridge;
#ifdef WITH_FASTLANE
    @name("fastlane") NoticeEntry() notice_entry;
    @name("fastlane") NoticeGate() notice_gate;
#endif
#ifdef WITH_SCHEDULER
    @name("scheduler") SchedulerEntry() scheduler_entry;
    Scheduler() scheduler;
    RingQueue() ring_queue;
#endif
#ifdef WITH_PAUSES
    QueueSwitch() queue_switch;
#endif
#ifdef WITH_INT
    AskForCopy(INGRESS_COPY) ask_for_copy;
#endif

    apply {
#ifdef WITH_SCHEDULER
        calendar_t calendar = NO_CALENDAR;
        scheduler_entry.apply(hdr, meta, _, calendar);
#endif
#ifdef WITH_FASTLANE
        bool is_notice;
        bool wants_notice;
        notice_entry.apply(hdr, meta, is_notice, wants_notice);
        if (wants_notice) {
            for_queues.deflect_on_drop = 1;
        }
#endif
        forwarding.apply(hdr, meta);
#ifdef WITH_FASTLANE
        if (is_notice) {
            notice_gate.apply(meta);
        } else
#endif
        telemetry.apply(hdr, meta);
#ifdef WITH_SCHEDULER
        scheduler.apply(hdr, meta, calendar);
#endif
#ifdef WITH_PAUSES
        queue_switch.apply(meta.scheduling.orders.relay, meta.egress_port,
                           meta.scheduling.booked[17:16], for_deparser.adv_flow_ctl);
#endif
        bridge.apply(hdr, meta);
#ifdef WITH_INT
        ask_for_copy.apply(meta, for_deparser.mirror_type);
#endif

        if (meta.link_changed) {
            for_deparser.digest_type = LINK_REPORT;
#ifdef HAS_DETECTION
        } else if (meta.alarm.kind != AlarmKind.NONE) {
            for_deparser.digest_type = ALARM;
#endif
#ifdef WITH_SCHEDULER
        } else if (meta.scheduling.orders.reports) {
            for_deparser.digest_type = DRAINED_REPORT;
#endif
        }
#ifdef WITH_PRIORITIES
        for_queues.qid = (QueueId_t)meta.queue_id;
#endif
        if (meta.urgent) {
            for_queues.qid = URGENT_QUEUE;
#ifdef WITH_SCHEDULER
        } else {
            ring_queue.apply(meta, for_queues.qid);
#endif
        }
        if (meta.forward) {
            for_queues.ucast_egress_port = meta.egress_port;
#ifdef WITH_SUNDIAL
        } else if (meta.to_children) {
            for_queues.mcast_grp_a = SUNDIAL_GROUP;
#endif
        } else {
            for_deparser.drop_ctl = 1;
        }
    }
}

control EmitIngress(packet_out packet, inout headers_t hdr, in metadata_t meta,
                    in ingress_intrinsic_metadata_for_deparser_t for_deparser) {
    @name("link_report_t") Digest<link_report_t>() link_reports;
#ifdef HAS_DETECTION
    @name("alarm_t") Digest<alarm_t>() alarms;
#endif
#ifdef WITH_SCHEDULER
    @name("drained_report_t") Digest<drained_report_t>() drained_reports;
#endif
#ifdef WITH_INT
    Mirror() mirror;
#endif

    apply {
#ifdef WITH_INT
        if (for_deparser.mirror_type == REPORT_MIRROR) {
            mirror.emit<int_ingress_note_h>(
                meta.int_copy.session, INT_INGRESS_NOTE(meta.int_copy.origin));
        }
#endif
        if (for_deparser.digest_type == LINK_REPORT) {
            link_reports.pack(meta.link_report);
        }
#ifdef HAS_DETECTION
        if (for_deparser.digest_type == ALARM) {
            alarms.pack(meta.alarm);
        }
#endif
#ifdef WITH_SCHEDULER
        if (for_deparser.digest_type == DRAINED_REPORT) {
            drained_reports.pack(meta.scheduling.orders.report);
        }
#endif
        packet.emit(hdr);
    }
}

parser ParseEgress(packet_in packet, out headers_t hdr, out metadata_t meta,
                   out egress_intrinsic_metadata_t intrinsic) {
    FabricParser() fabric;
    ParseBridge() bridge;

    state start {
        packet.extract(intrinsic);
        meta.ports = 0;
        meta.egress_port = intrinsic.egress_port;
        meta.frame_bytes = intrinsic.pkt_length;
        bridge.apply(packet, meta);
        fabric.apply(packet, hdr, meta);
        transition accept;
    }
}

control egress(inout headers_t hdr, inout metadata_t meta,
               in egress_intrinsic_metadata_t intrinsic,
               in egress_intrinsic_metadata_from_parser_t from_parser,
               inout egress_intrinsic_metadata_for_deparser_t for_deparser,
               inout egress_intrinsic_metadata_for_output_port_t for_port) {
#ifdef WITH_CODEL
    Codel() codel;
#endif
    Departure() departure;
#ifdef WITH_FASTLANE
    MakeNotice() make_notice;
#endif
#ifdef WITH_SCHEDULER
    @name("scheduler") SchedulerExit() scheduler_exit;
    RotationStart() rotation_start;
    GoRound(ROTATE_COPY) send_rotate;
    GoRound(MARKER_COPY) send_marker;
#endif
#ifdef WITH_PAUSES
    QueueSwitch() queue_switch;
#endif
#ifdef WITH_INT
    IntReport() int_report;
    AskForCopy(EGRESS_COPY) ask_for_copy;
#endif

    apply {
        meta.clock = from_parser.global_tstamp;
#if defined(WITH_INT) && __TARGET_TOFINO__ == 1
        REPACK(meta.queue_depth, (bit<32>)intrinsic.deq_qdepth);  // which has lost its padding
#else
        meta.queue_depth = (bit<32>)intrinsic.deq_qdepth;
#endif
#ifdef WITH_INT
        meta.queue_id = intrinsic.egress_qid[4:0];
#endif
#if __TARGET_TOFINO__ == 2
        for_deparser.mirror_io_select = 1;  // a copy is of the packet as it leaves
#endif
#ifdef WITH_SCHEDULER
        bool goes_round;
        bool watches_days;
        scheduler_exit.apply(hdr, meta, goes_round, watches_days);
        if (goes_round || meta.round.origin != ORIGINAL) {
            if (meta.round.origin == ORIGINAL) {
                send_marker.apply(meta, for_deparser.mirror_type);
#ifdef WITH_PAUSES
                RelayStep over = RelayStep.OVER;
                queue_switch.apply(
                    over, meta.egress_port, meta.booking.day[1:0], for_deparser.adv_flow_ctl);
#endif
                for_deparser.drop_ctl = 1;
            }
        } else
#endif
#ifdef WITH_FASTLANE
        // Deflected packets leave by a port that loops back.
        if (intrinsic.deflection_flag == 1) {
            make_notice.apply(hdr);
            for_deparser.mtu_trunc_len = NOTICE_BYTES;
        } else
#endif
#ifdef WITH_INT
        if (meta.int_copy.origin != ORIGINAL) {
            bool withheld;
            int_report.apply(hdr, meta, withheld);
            if (withheld) {
                for_deparser.drop_ctl = 1;
            }
        } else
#endif
        {
#ifdef WITH_CODEL
            bool sheds;
            codel.apply(hdr, meta, sheds);
            if (sheds) {
                for_deparser.drop_ctl = 1;
            }
#endif
            departure.apply(hdr, meta);
#ifdef WITH_INT
            ask_for_copy.apply(meta, for_deparser.mirror_type);
#endif
#ifdef WITH_SCHEDULER
            // A packet can be mirrored only once, so after a report the next one does this.
            if (watches_days && meta.booking.in_ring && for_deparser.mirror_type == 0) {
                rotation_start.apply(meta);
                if (meta.booking.is_rotate) {
                    send_rotate.apply(meta, for_deparser.mirror_type);
                }
            }
#endif
        }
    }
}

control EmitEgress(packet_out packet, inout headers_t hdr, in metadata_t meta,
                   in egress_intrinsic_metadata_for_deparser_t for_deparser) {
    Checksum() ipv4_checksum;
#ifdef WITH_INT
    Checksum() report_checksum;
    Mirror() mirror;
#endif
#ifdef WITH_SCHEDULER
    Mirror() round;
#endif

    apply {
#ifdef WITH_SCHEDULER
        if (for_deparser.mirror_type == ROUND_MIRROR) {
            round.emit<round_h>(
                meta.round.session, { meta.round.origin, meta.round.port, meta.booking.day });
        }
#endif
#ifdef WITH_INT
        if (for_deparser.mirror_type == REPORT_MIRROR) {
            mirror.emit<int_egress_note_h>(meta.int_copy.session, INT_EGRESS_NOTE);
        }
        if (hdr.report.head.isValid()) {
            hdr.report.head.checksum = report_checksum.update(REPORT_CHECKSUM_FIELDS);
        }
#endif
        if (hdr.ipv4.isValid()) {
            hdr.ipv4.checksum = ipv4_checksum.update(IPV4_CHECKSUM_FIELDS);
        }
        packet.emit(hdr);
    }
}

#ifdef WITH_SUNDIAL
// The compiler does not find by itself where to cut these headers.
#define TIME_IN_HALVES(gress, field) @pa_container_size(gress, field, 32, 16)
TIME_IN_HALVES("ingress", "hdr.sundial.time")
TIME_IN_HALVES("egress", "hdr.sundial.time")
TIME_IN_HALVES("ingress", "hdr.clock_state.offset")
TIME_IN_HALVES("ingress", "meta.clock")
TIME_IN_HALVES("egress", "meta.clock")
TIME_IN_HALVES("ingress", "meta.clock_offset")
TIME_IN_HALVES("ingress", "meta.fabric_clock")
@pa_container_size("ingress", "hdr.sundial.base", 32)
@pa_container_size("ingress", "hdr.clock_state.base", 32)
@pa_container_size("ingress", "hdr.clock_reading.bound", 32)
@pa_container_size("ingress", "hdr.clock_reading.peak", 32)
#else
// A stateful ALU cannot take a word that is split across containers at will.
@pa_container_size("ingress", "meta.clock", 8, 32, 8)
#endif
// Two tables of a stage cannot write to one container, even to different bits.
@pa_solitary("ingress", "meta.forward")
@pa_solitary("ingress", "meta.urgent")
// A masked hash must fill its container.
@pa_container_size("ingress", "forwarding_routing_bucket", 16)
#if defined(WITH_FLOW_RADAR) && __TARGET_TOFINO__ == 2
@pa_container_size("ingress", "telemetry_flow_radar_cell_mask", 16)
#endif
#if defined(WITH_INT) && __TARGET_TOFINO__ == 1
// The egress parser reads 160 bytes at most, these among them.
@egress_intrinsic_metadata_opt
#elif __TARGET_TOFINO__ == 2
OPTIONS_WITHOUT_CLOT("ingress")
OPTIONS_WITHOUT_CLOT("egress")
#endif
// Without this, setting a variable to 0 takes a stage of its own.
@pa_auto_init_metadata
Pipeline(ParseIngress(), ingress(), EmitIngress(), ParseEgress(), egress(), EmitEgress()
#ifdef WITH_DETAIL
         , QueueSignals()
#endif
) pipe;
Switch(pipe) main;
