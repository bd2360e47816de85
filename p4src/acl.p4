#ifndef ACL_P4
#define ACL_P4

#include "headers.p4"

control Acl(in headers_t hdr, in metadata_t meta, out bool denied) {
    action permit() {
        denied = false;
    }

    action deny() {
        denied = true;
    }

    table rules {
        key = {
            hdr.ipv4.src: ternary @name("src");
            hdr.ipv4.dst: ternary @name("dst");
            hdr.ipv4.proto: ternary @name("proto");
            // So that a rule for port 0 does not match packets without ports.
            hdr.ports.isValid(): ternary @name("has_ports");
            meta.ports: ternary @name("ports");
        }
        actions = { permit; deny; }
        const default_action = permit;
        size = 1024;
    }

    apply {
        rules.apply();
    }
}

#endif
