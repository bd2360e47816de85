// What the features and the per-architecture layer (arch.p4) share.

#ifndef TYPES_P4
#define TYPES_P4

typedef bit<9> port_t;
typedef bit<16> cell_index_t;
typedef bit<10> slot_t;

// Bits 39 to 8 of the switch's clock.
typedef bit<32> coarse_time_t;
#define COARSE(clock) clock[39:8]

// What is done to a sketch's cell, or what a command asks for.
enum bit<8> Op {
    NONE = 0,
    ADD = 1,
    READ = 2,
    CLEAR = 3,
    TICK = 4,
    HEARTBEAT = 5,
    READ_REST = 6,  // where one read cannot give a whole cell
    // Sundial has 16 to 23: three messages, three packets from the generator, and a second pass.
    SYNC = 16,
    DELAY_REQUEST = 17,
    DELAY_REPLY = 18,
    CLOCK_TICK = 19,
    CLOCK_CHECK = 20,  // a tick that also tells the controller of a new mode
    DELAY_TICK = 21,
    CLOCK_COMMIT = 22,
    // A calendar's three steps of rotation, and its packet from the generator.
    ROTATE = 24,
    MARKER = 25,
    REOPEN = 26,
    DAY_TICK = 27
}

header filter_word_h {
    bit<32> bits;
}

struct sketch_key_t {
    bit<32> src;
    bit<32> dst;
    bit<32> ports;
    bit<32> label;
}

// Where a key falls in each row.
struct sketch_place_t {
    cell_index_t row0;
    cell_index_t row1;
    cell_index_t row2;
    cell_index_t row3;
    bit<32> spare;  // more bits of hash
}

// A cell of an invertible Bloom lookup table holds the XOR of its items' keys, and the sums of
// their values and of their tallies. An item's tally has 1 in its low half, which so counts them.
struct sketch_item_t {
    sketch_key_t key;
    bit<32> value;
    bit<32> tally;
}

#endif
