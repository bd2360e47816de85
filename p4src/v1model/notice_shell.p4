// How a dropped segment reaches egress on v1model, to become FastLane's notice. The engine deflects
// what a queue has no room for. Of one that egress drops itself, it asks for a clone.

#ifndef NOTICE_SHELL_P4
#define NOTICE_SHELL_P4

#include "../fastlane.p4"

const bit<32> NOTICE_SESSION = 32;

control NoticeExit(in metadata_t meta, in bit<32> instance_type, out bool is_dropped) {
    bool enabled;

    action off() {
        enabled = false;
    }

    action on() {
        enabled = true;
    }

    table mode {
        actions = { off; on; }
        default_action = off;
        size = 1;
    }

    apply {
        mode.apply();
        is_dropped = enabled && (instance_type == TM_DEFLECTED || meta.was_shed);
    }
}

control NoticeOfShed(inout metadata_t meta) {
    apply {
        if (meta.traffic_manager.deflect_on_drop == 1) {
            meta.was_shed = true;
            clone_preserving_field_list(CloneType.E2E, NOTICE_SESSION, SHED);
        }
    }
}

#endif
