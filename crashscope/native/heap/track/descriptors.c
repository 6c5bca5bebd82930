#include "heap/track/descriptors.h"

#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/stacks/tracer.h"

/* Few processes may open more descriptors, and the standard streams are open on purpose. */
enum { MOST_DESCRIPTORS = 1 << 16, STANDARD_STREAMS = 3 };

struct descriptor {
    _Atomic uint64_t identity;
    _Atomic uint32_t stack, checkpoint;
};

static void *_Atomic descriptor_table;
static _Atomic int descriptors_end;

void cs_track_descriptor(int descriptor, const struct cs_caller *caller) {
    struct cs_descriptor_facts facts;
    if (descriptor < STANDARD_STREAMS || descriptor >= MOST_DESCRIPTORS ||
        !cs_os_describe_descriptor(descriptor, &facts))
        return;
    struct descriptor *descriptors =
        cs_own_table(&descriptor_table, MOST_DESCRIPTORS * sizeof *descriptors);
    if (!descriptors) return;
    descriptors[descriptor].identity = facts.identity;
    descriptors[descriptor].checkpoint = cs_heap.checkpoints;
    descriptors[descriptor].stack = cs_stack_of_call(caller);
    for (int end = descriptors_end;
         end <= descriptor &&
         !atomic_compare_exchange_weak(&descriptors_end, &end, descriptor + 1);) {}
}

void cs_each_open_descriptor(uint32_t checkpoint,
                             void (*visit)(int descriptor, const char *type, cs_stack_id stack)) {
    for (int descriptor = 0; descriptor < descriptors_end; descriptor++) {
        const struct descriptor *descriptors = descriptor_table;
        struct cs_descriptor_facts facts;
        cs_stack_id stack = descriptors[descriptor].stack;
        if (stack && descriptors[descriptor].checkpoint >= checkpoint &&
            cs_os_describe_descriptor(descriptor, &facts) &&
            facts.identity == descriptors[descriptor].identity)
            visit(descriptor, facts.type, stack);
    }
}

void cs_descriptors_forget(void) {
    for (int descriptor = 0; descriptor < descriptors_end; descriptor++)
        ((struct descriptor *)descriptor_table)[descriptor].stack = 0;
}
