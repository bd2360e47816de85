// Tofino 2's assembler rejects a CLOT that holds IP options. The compiler makes a header of each of
// their words.

#ifndef CLOTS_P4
#define CLOTS_P4

#define QUOTE(name) #name
#define WORD_WITHOUT_CLOT(gress, bits) \
    @do_not_use_clot(gress, QUOTE(hdr.ipv4_options_h_ipv4_options_bytes_##bits##b))
#define OPTIONS_WITHOUT_CLOT(gress)                                                            \
    WORD_WITHOUT_CLOT(gress, 32) WORD_WITHOUT_CLOT(gress, 64) WORD_WITHOUT_CLOT(gress, 96)     \
    WORD_WITHOUT_CLOT(gress, 128) WORD_WITHOUT_CLOT(gress, 160) WORD_WITHOUT_CLOT(gress, 192)  \
    WORD_WITHOUT_CLOT(gress, 224) WORD_WITHOUT_CLOT(gress, 256) WORD_WITHOUT_CLOT(gress, 288)  \
    WORD_WITHOUT_CLOT(gress, 320)

#endif
