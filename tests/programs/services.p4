// Every kind of object that P4Runtime reaches, each with an effect that a packet shows.
// `op` picks the object, `a` and `b` are its inputs, and `result` is its answer.

#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 510;
const bit<9> OUT_PORT = 2;

enum bit<8> Op {
    EXACT = 1, PREFIX = 2, TERNARY = 3, CONSTANT = 4, PREINITIALISED = 5, KEYLESS = 6,
    PROFILE = 7, SELECTOR = 8, COUNT = 9, METER = 10, REGISTER = 11, MULTICAST = 12,
    CLONE = 13, VALUE_SET = 14, DIGEST = 15, PUNT = 16, METERED = 17, AGEING = 18
}

@controller_header("packet_in")
header packet_in_t { bit<9> ingress_port; bit<7> reason; }

@controller_header("packet_out")
header packet_out_t { bit<9> egress_port; bit<7> mark; }

header probe_t { Op op; bit<16> a; bit<16> b; bit<16> result; }

struct headers_t { packet_in_t packet_in; packet_out_t packet_out; probe_t probe; }
struct metadata_t { bit<16> matched_set; }
struct sample_t { bit<16> a; bit<9> port; }
struct pair_t { bit<16> a; @match(ternary) bit<16> b; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    value_set<bit<16>>(2) singles;
    value_set<pair_t>(4) pairs;

    state start {
        transition select(standard.ingress_port) { CPU_PORT: from_cpu; default: probe; }
    }
    state from_cpu { packet.extract(hdr.packet_out); transition probe; }
    state probe {
        packet.extract(hdr.probe);
        transition select(hdr.probe.a) { singles: single; default: pair; }
    }
    state single { meta.matched_set = 1; transition accept; }
    state pair {
        transition select(hdr.probe.a, hdr.probe.b) { pairs: paired; default: accept; }
    }
    state paired { meta.matched_set = 2; transition accept; }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    direct_counter(CounterType.packets_and_bytes) exact_hits;
    direct_meter<bit<16>>(MeterType.packets) metered_rate;
    counter(4, CounterType.packets_and_bytes) counts;
    meter(4, MeterType.packets) rates;
    register<bit<12>>(8) cells;
    register<int<16>>(2) signed_cells;
    register<bit<100>>(4) wide_cells;
    action_profile(3) actions_only;
    @max_group_size(8) action_selector(HashAlgorithm.identity, 16, 16) spread;

    action answer(bit<16> value) { hdr.probe.result = value; }
    action add(bit<12> x, bit<72> y) { hdr.probe.result = (bit<16>) x + y[71:56]; }
    action only_default() { hdr.probe.result = 0xdef; }
    action only_entry() { hdr.probe.result = 0xe; }
    action colour() { metered_rate.read(hdr.probe.result); }

    table by_exact {
        key = { hdr.probe.a: exact @name("a"); hdr.probe.b[11:0]: exact @name("b"); }
        actions = { answer; add; @defaultonly only_default; @tableonly only_entry; }
        default_action = answer(0xff);
        counters = exact_hits;
        size = 4;
    }
    table by_prefix {
        key = { hdr.probe.a: lpm @name("a"); }
        actions = { answer; }
        const default_action = answer(0xff);
    }
    table by_ternary {
        key = {
            hdr.probe.a: ternary @name("a");
            hdr.probe.b: range @name("b");
            standard.ingress_port: optional @name("port");
        }
        actions = { answer; }
    }
    table constant {
        key = { hdr.probe.a: ternary @name("a"); }
        actions = { answer; }
        const entries = { 1: answer(10); 1 &&& 1: answer(20); _: answer(30); }
    }
    table preinitialised {
        key = { hdr.probe.a: exact @name("a"); }
        actions = { answer; }
        entries = { const 1: answer(10); 2: answer(20); }
    }
    table keyless {
        actions = { answer; only_default; }
        default_action = only_default;
    }
    table by_profile {
        key = { hdr.probe.a: exact @name("a"); }
        actions = { answer; add; }
        implementation = actions_only;
    }
    table by_selector {
        key = { hdr.probe.a: exact @name("a"); hdr.probe.b: selector; }
        actions = { answer; add; }
        implementation = spread;
    }
    table metered {
        key = { hdr.probe.a: exact @name("a"); }
        actions = { colour; }
        meters = metered_rate;
    }
    table ageing {
        key = { hdr.probe.a: exact @name("a"); }
        actions = { answer; }
        support_timeout = true;
    }

    apply {
        standard.egress_spec = OUT_PORT;
        bit<32> index = (bit<32>) hdr.probe.a;
        if (hdr.packet_out.isValid()) {
            standard.egress_spec = hdr.packet_out.egress_port;
            hdr.probe.result = (bit<16>) hdr.packet_out.mark;
            hdr.packet_out.setInvalid();
        }
        switch (hdr.probe.op) {
            Op.EXACT: { by_exact.apply(); }
            Op.PREFIX: { by_prefix.apply(); }
            Op.TERNARY: { by_ternary.apply(); }
            Op.CONSTANT: { constant.apply(); }
            Op.PREINITIALISED: { preinitialised.apply(); }
            Op.KEYLESS: { keyless.apply(); }
            Op.PROFILE: { by_profile.apply(); }
            Op.SELECTOR: { by_selector.apply(); }
            Op.METERED: { metered.apply(); }
            Op.AGEING: { ageing.apply(); }
            Op.COUNT: { counts.count(index); }
            Op.METER: { rates.execute_meter(index, hdr.probe.result); }
            Op.REGISTER: {
                // Answers with the cell, and leaves `b` in it.
                bit<12> cell;
                cells.read(cell, index);
                hdr.probe.result = (bit<16>) cell;
                cells.write(index, hdr.probe.b[11:0]);
                signed_cells.write(0, (int<16>) hdr.probe.b);
                wide_cells.write(1, (bit<100>) hdr.probe.b << 84);
            }
            Op.MULTICAST: { standard.mcast_grp = hdr.probe.a; }
            Op.CLONE: { clone(CloneType.I2E, index); }
            Op.VALUE_SET: { hdr.probe.result = meta.matched_set; }
            Op.DIGEST: { digest<sample_t>(1, { hdr.probe.a, standard.ingress_port }); }
            Op.PUNT: {
                standard.egress_spec = CPU_PORT;
                hdr.packet_in = { standard.ingress_port, hdr.probe.a[6:0] };
            }
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        if (standard.instance_type != 0) { hdr.probe.result = standard.egress_rid; }
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }

control Deparse(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr.packet_in); packet.emit(hdr.probe); }
}

V1Switch(Parse(), NoChecksum(), In(), Out(), NoChecksum(), Deparse()) main;
