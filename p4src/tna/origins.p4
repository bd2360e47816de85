// With INT or the scheduler, a packet's first byte in egress says how it got there.

#ifndef ORIGINS_P4
#define ORIGINS_P4

#include <arch.p4>

const bit<8> ORIGINAL = 0;
const bit<8> INGRESS_COPY = 1;
const bit<8> EGRESS_COPY = 2;
const bit<8> ROTATE_COPY = 4;
const bit<8> MARKER_COPY = 5;

const MirrorType_t REPORT_MIRROR = 1;
const MirrorType_t ROUND_MIRROR = 2;

#endif
