#include "capture/sections/losses.h"

#include "capture/format/records.h"
#include "capture/sections/tracked_stacks.h"
#include "heap/stacks/tracer.h"
#include "heap/track/descriptors.h"

/* How often the stack has allocated and how much of that lives, less what is older than the
 * checkpoint. */
static void add_calls(cs_stack_id stack, const struct cs_totals *recent_calls,
                      const struct cs_profile *profile) {
    const struct cs_sum *recent = cs_totals_find(recent_calls, stack);
    const struct cs_sum *live = cs_totals_find(&profile->live, stack);
    uint64_t calls = cs_node_of(stack)->calls + (recent ? recent->blocks : 0);
    cs_field_size("calls", calls - CS_MIN(calls, live ? live->note : 0));
    if (live) cs_field_size("live", live->blocks);
}

void cs_write_leaks(struct cs_profile *profile) {
    static const char *const names[] = {[CS_LOSS_DIRECT] = "direct",
                                        [CS_LOSS_INDIRECT] = "indirect",
                                        [CS_LOSS_MAPPING] = "mapping"};
    /* Each kind has its own allowance, so that the many parts of a few lost structures cannot crowd
     * out a small leak of another cause. */
    size_t room[] = {[CS_LOSS_DIRECT] = 1000, [CS_LOSS_INDIRECT] = 300, [CS_LOSS_MAPPING] = 100};
    struct cs_sum rest[CS_COUNT(names)] = {{.bytes = 0}};
    struct cs_totals recent_calls = {.incomplete = false};
    if (profile->lost.sums.count) cs_sum_recent_calls(&recent_calls);
    cs_totals_rank(&profile->lost, SIZE_MAX);
    for (size_t i = 0; i < profile->lost.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->lost, i);
        struct cs_loss loss = cs_loss_of(sum->key);
        if (!room[loss.kind]) {
            rest[loss.kind].bytes += sum->bytes;
            rest[loss.kind].blocks += sum->blocks;
            continue;
        }
        room[loss.kind]--;
        uint32_t stack = cs_write_tracked_stack(loss.stack);
        uint32_t holder = cs_write_tracked_stack(loss.holder);
        cs_record("leak");
        cs_field_text("kind", names[loss.kind]);
        cs_field_totals(sum->bytes, sum->blocks);
        add_calls(loss.stack, &recent_calls, profile);
        if (loss.kind != CS_LOSS_INDIRECT) cs_field_size("warm", sum->note);
        if (loss.kind == CS_LOSS_DIRECT && cs_totals_find(&profile->lost_objects, loss.stack))
            cs_field_decimal("objects", 1);
        if (cs_node_of(loss.stack)->in_import) cs_field_decimal("import", 1);
        cs_field_stack("stack", stack);
        cs_field_stack("holder", holder);
        cs_record_end();
    }
    for (size_t kind = 0; kind < CS_COUNT(names); kind++) {
        if (!rest[kind].blocks) continue;
        cs_record("leak");
        cs_field_text("kind", names[kind]);
        cs_field_totals(rest[kind].bytes, rest[kind].blocks);
        cs_record_end();
    }
    cs_totals_free(&recent_calls);
}

static void write_descriptor(int descriptor, const char *type, cs_stack_id opened) {
    uint32_t stack = cs_write_tracked_stack(opened);
    cs_record("descriptor");
    cs_field_decimal("number", descriptor);
    cs_field_text("type", type);
    cs_field_stack("stack", stack);
    cs_record_end();
}

void cs_write_open_descriptors(const struct cs_profile *profile) {
    cs_each_open_descriptor(profile->checkpoint, write_descriptor);
}
