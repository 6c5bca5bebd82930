#include "heap/profile/calls.h"

#include "heap/stacks/sites.h"
#include "heap/stacks/tracer.h"

static uint64_t add_calls(struct cs_totals *sites, cs_stack_id stack, uint64_t calls) {
    if (!calls || cs_node_of(stack)->in_import) return 0;
    struct cs_sum *site = cs_totals_add(sites, cs_site_of(stack), calls, 0);
    if (site && !site->note) site->note = stack;
    return calls;
}

uint64_t cs_sum_calls_by_site(struct cs_totals *sites) {
    uint64_t total = 0;
    for (cs_stack_id stack = 1, end = cs_stack_node_count(); stack < end; stack++)
        total += add_calls(sites, stack, cs_node_of(stack)->calls);
    struct cs_totals recent = {.incomplete = false};
    cs_sum_recent_calls(&recent);
    for (size_t i = 0; i < recent.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&recent, i);
        total += add_calls(sites, (cs_stack_id)sum->key, sum->blocks);
    }
    cs_totals_free(&recent);
    return total;
}
