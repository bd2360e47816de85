// Header layouts and metadata. docs/pipeline.md describes those that are ours.

#ifndef HEADERS_P4
#define HEADERS_P4

#include <arch.p4>
#ifdef WITH_BLINK
#include "blink/types.p4"
#endif
#ifdef WITH_EDGE
#include "edge/types.p4"
#endif
#ifdef WITH_INT
#include "int/headers.p4"
#endif
#include "lib/types.p4"
#ifdef WITH_SCHEDULER
#include <scheduler_arch.p4>
#endif
#ifdef WITH_SUNDIAL
#include "sundial/types.p4"
#endif

#if defined(WITH_RCP) || defined(WITH_XCP)
#define HAS_FEEDBACK
#endif
#if defined(WITH_HEAVY_HITTERS) || defined(WITH_ATTACKS)
#define HAS_DETECTION
#endif

// IEEE 802 keeps 0x88B5 and 0x88B6 for local use.
const bit<16> ETHERTYPE_IPV4 = 0x0800;
const bit<16> ETHERTYPE_ARP = 0x0806;
const bit<16> ETHERTYPE_LOSS_TAG = 0x88B5;
const bit<16> ETHERTYPE_COMMAND = 0x88B6;

#ifdef WITH_PROBING
const bit<8> PROTO_IP_IN_IP = 4;
const bit<16> PROBE_BYTES = 50;  // the datagram in a frame of 64
const bit<16> TUNNELLED_PROBE_BYTES = PROBE_BYTES + 20;
#endif
const bit<8> PROTO_TCP = 6;
const bit<8> PROTO_UDP = 17;
const bit<16> UDP_PORT_HPCC = 4792;
const bit<16> UDP_PORT_FEEDBACK = 4793;

const bit<48> ROUTER_MAC = 0x02FAB0000001;

header ethernet_h {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header arp_h {
    bit<16> hardware_type;
    bit<16> protocol_type;
    bit<8> hardware_length;
    bit<8> protocol_length;
    bit<16> op;
    bit<48> sender_mac;
    bit<32> sender_ip;
    bit<48> target_mac;
    bit<32> target_ip;
}

// Between switches only, and always followed by IPv4: what the upstream meter recorded.
header loss_tag_h {
    coarse_time_t time;
    bit<32> label;  // protocol:8, TTL on arrival:2 (3 or more), bank:1, SYN:1, serial:20
}

header ipv4_h {
    bit<4> version;
    bit<4> ihl;
    bit<6> dscp;
    bit<2> ecn;
    bit<16> total_length;
    bit<16> id;
    bit<2> flags;
    bit<1> more_fragments;
    bit<13> fragment_offset;
    bit<8> ttl;
    bit<8> proto;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header ipv4_options_h {
    varbit<320> bytes;
}

// TCP and UDP both begin so.
header ports_h {
    bit<16> src;
    bit<16> dst;
}

header udp_rest_h {
    bit<16> length;
    bit<16> checksum;
}

// One field, as Tofino adds only to a whole one.
header hpcc_h {
    bit<16> hops_and_path;  // 4 bits count the hops, and 12 are the XOR of their switches' ids
}

header hpcc_stamp_h {
    bit<4> speed;
    bit<24> timestamp;
    bit<20> tx_bytes;  // in units of 128
    bit<16> queue;
}

// RCP's and XCP's. Switches write only the first two.
header feedback_h {
    bit<32> allowed_kbps;
    bit<32> interval_ns;  // in which it is to be reached
    bit<32> rate_kbps;
    bit<32> span_ns;  // the packet's length over that rate
    bit<32> rtt_ns;
}

// Which registers a command reads or clears.
enum bit<8> Target {
    NONE = 0,
    LOSS_COUNTS = 1,
    UPSTREAM_METER = 2,
    DOWNSTREAM_METER = 3,
    EGRESS_METER = 4,
    FLOWSET = 5,
    FLOW_FILTER = 6,
    CLOCK = 16,
    CALENDAR = 24
}

// The controller's packets, and heartbeats. A reply is the request, with `time` filled in and
// what was read after it.
header command_h {
    Op op;
    Target target;
    cell_index_t index;  // for a tick, the port
    bit<32> token;
    coarse_time_t time;
}

header count_h {
    bit<32> packets;
}

// Tofino's egress gets no metadata from ingress, so its shell sends `loss_place` in this.
header loss_bridge_h {
    cell_index_t row0;
    cell_index_t row1;
    cell_index_t row2;
}

struct headers_t {
#ifdef WITH_INT
    INT_ARCH_HEADERS
#endif
#ifdef WITH_SCHEDULER
    SCHEDULER_ARCH_HEADERS
#endif
#if defined(__TARGET_TOFINO__) && defined(WITH_LOSS_RADAR)
    loss_bridge_h loss_bridge;
#endif
#if defined(__TARGET_TOFINO__) && defined(WITH_SUNDIAL) && defined(WITH_INT)
    clock_bridge_h clock_bridge;
#endif
    ethernet_h ethernet;
    command_h command;
#ifdef WITH_SUNDIAL
    sundial_h sundial;
    clock_state_h clock_state;
    clock_reading_h clock_reading;
#endif
    count_h dequeued;
    count_h sent;
    count_h arrived;
    count_h passed;
    cell_h cell0;
    cell_h cell1;
    cell_h cell2;
    cell_h cell3;
    filter_word_h filter0;
    filter_word_h filter1;
    filter_word_h filter2;
    filter_word_h filter3;
    arp_h arp;
    loss_tag_h loss_tag;
#ifdef WITH_INT
    report_t report;
#endif
    ipv4_h ipv4;
    ipv4_options_h ipv4_options;
#ifdef WITH_PROBING
    ipv4_h inner_ipv4;
    ports_h inner_ports;
#endif
#ifdef WITH_INT
    int_h int_md;
    int_hop_t int_hop;
    int_stack_h int_stack;
#endif
    ports_h ports;
#ifdef WITH_EDGE
    tcp_h tcp;
    marks_h marks;
#endif
    udp_rest_h udp;
    hpcc_h hpcc;
    hpcc_stamp_h hpcc_stamp;
#ifdef HAS_FEEDBACK
    feedback_h feedback;
#endif
}

enum bit<8> DropReason {
    NONE = 0,
    MALFORMED = 1,
    UNSUPPORTED = 2,
    FOREIGN_HEADER = 3,
    ACL = 4,
    TTL_EXPIRED = 5,
    NO_ROUTE = 6,
    ARP_IGNORED = 7,
    ACL_UNINTENDED = 8
}

const bit<32> DROP_REASONS = 9;

struct link_report_t {
    bit<16> port;
    bit<8> silent;
    coarse_time_t time;  // as a target may hold back a digest that repeats the last
}

enum bit<8> AlarmKind { NONE = 0, HEAVY_HITTER = 1, PORT_SCAN = 2, NTP_AMPLIFICATION = 3 }

// With the packet that raised it.
struct alarm_t {
    bit<8> kind;  // an AlarmKind
    bit<16> port;
    bit<32> src;
    bit<32> dst;
    bit<8> proto;
    bit<32> ports;
    bit<32> window;
}

#ifdef WITH_FASTLANE
const bit<8> SHED = 32;  // a field list
#endif

struct metadata_t {
    // From the parser.
    bit<32> ports;  // source, then destination; 0 if the packet has none
    bit<1> tag_bank;
    bit<1> syn;
    bool malformed;
    bool bad_checksum;

    // From the shell.
    port_t ingress_port;
    port_t meter_port;  // what LossRadar takes for it, if WITH_BLACK_BOXES
    bit<48> clock;
    bit<5> queue_id;
    bit<32> queue_depth;
    bit<16> frame_bytes;

    // To the shell; in egress it gives `egress_port`.
    bool forward;
    port_t egress_port;
    bool urgent;
    DropReason drop_reason;
    bool link_changed;
    link_report_t link_report;

    // From ingress to egress.
    sketch_place_t loss_place;
#ifdef WITH_EDGE
    edge_note_t edge;
    bit<256> syn_options;  // from the parser, padded with zeros
#endif
#ifdef WITH_BLINK
    tcp_segment_t segment;  // from the parser
    blink_report_t blink;  // to the shell
#endif
#ifdef HAS_DETECTION
    bit<8> tcp_flags;  // from the parser
    alarm_t alarm;  // to the shell
#endif
#ifdef WITH_SUNDIAL
    bit<48> clock_offset;
    bit<48> fabric_clock;  // in each gress
    coarse_time_t coarse_fabric_clock;
    bool commits;  // from the shell: it has recirculated with a state to store
    bool to_children;  // to the shell
#endif
#if defined(WITH_SUNDIAL) || defined(WITH_SCHEDULER)
    bool recirculated;  // from the shell
#endif
#ifdef WITH_SCHEDULER
    scheduling_t scheduling;
    SCHEDULER_ARCH_METADATA
    @field_list(BOOKING) booking_t booking;
#endif
#if defined(WITH_FASTLANE) && !defined(__TARGET_TOFINO__)
    @field_list(SHED) bool was_shed;  // this is a clone of a segment that egress dropped
#endif
#ifdef WITH_INT
    @field_list(INT_NOTE) int_note_t int_note;
    INT_ARCH_METADATA
#endif
}

#define FRAMING_BYTES(hdr) (hdr.loss_tag.isValid() ? ETHERNET_BYTES + 8 : ETHERNET_BYTES)

// Network control may have a queue of its own, whose depth says nothing of the data's.
#define IS_IN_DATA_QUEUE(hdr) (hdr.ipv4.isValid() && hdr.ipv4.dscp != 48)

// The time that telemetry records. `meta.clock` is the switch's own, which never steps.
#ifdef WITH_SUNDIAL
#define FABRIC_CLOCK meta.fabric_clock
#define COARSE_FABRIC_CLOCK meta.coarse_fabric_clock
#else
#define FABRIC_CLOCK meta.clock
#define COARSE_FABRIC_CLOCK COARSE(meta.clock)
#endif

#endif
