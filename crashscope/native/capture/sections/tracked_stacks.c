#include "capture/sections/tracked_stacks.h"

#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "heap/stacks/sites.h"
#include "unwind/rules.h"

/* In characters. A stack may take a third of the room that is left, so that later ones fit too, but
 * always enough for its site and never more than a few hundred frames. */
enum { LEAST_BUDGET = 1200, MOST_BUDGET = 8000 };

static void add_node(const struct cs_node *node, void *unused) {
    (void)unused;
    if (node->kind == CS_NODE_NATIVE)
        cs_stack_add_stored(node->frame, node->unload_count);
    else
        cs_stack_add_location((cs_location)node->frame);
}

static uint32_t write_added(void) {
    return cs_stack_write(
        CS_MAX(CS_MIN(cs_records_room() / 3, (size_t)MOST_BUDGET), (size_t)LEAST_BUDGET));
}

uint32_t cs_write_tracked_stack(cs_stack_id stack) {
    if (!stack) return 0;
    cs_stack_begin();
    const struct cs_node *node = NULL;
    for (; stack; stack = node->caller) add_node(node = cs_node_of(stack), NULL);
    union cs_rule rule = {.bits = 0};
    if (node->kind == CS_NODE_NATIVE) rule = cs_rule_for(node->frame);
    if (rule.kind == CS_RULE_ROOT) cs_stack_reached_root();
    return write_added();
}

uint32_t cs_write_site_frames(cs_stack_id stack) {
    cs_stack_begin();
    cs_site_each_frame(stack, add_node, NULL);
    return write_added();
}

void cs_field_stack(const char *key, uint32_t id) {
    if (id) cs_field_decimal(key, id);
}

void cs_field_totals(uint64_t bytes, uint64_t blocks) {
    cs_field_size("bytes", bytes);
    cs_field_size("blocks", blocks);
}
