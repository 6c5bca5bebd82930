#include "capture/format/folding.h"

/* A cycle is folded once it has occurred this many times, and folding saves this many frames.
 * Anything shorter is easier to read in full. */
enum { LEAST_TURNS = 3, LEAST_FOLDED = 12 };

static bool equal(struct cs_entry a, struct cs_entry b) {
    return a.value == b.value && a.number == b.number && a.kind == b.kind;
}

static uintptr_t frames_in(struct cs_entry entry) {
    if (entry.kind == CS_ENTRY_REPEAT) return entry.value * entry.number;
    return entry.kind == CS_ENTRY_OMITTED ? entry.value : 1;
}

void cs_fold_start(struct cs_folded *stack) {
    stack->count = stack->plain = 0;
    stack->in_cycle = false;
}

void cs_fold_keep_ends(struct cs_folded *stack, size_t head, size_t tail) {
    if (head + tail >= stack->count) return;
    struct cs_entry *entries = stack->entries;
    size_t resume = stack->count - tail;
    /* A repeat goes with the frames that it repeats, and omissions merge. */
    for (size_t i = resume; i < stack->count; i++)
        if ((entries[i].kind == CS_ENTRY_REPEAT && i < resume + entries[i].number) ||
            (entries[i].kind == CS_ENTRY_OMITTED && i == resume))
            resume = i + 1;
    if (head && entries[head - 1].kind == CS_ENTRY_OMITTED) head--;

    struct cs_entry omitted = {.kind = CS_ENTRY_OMITTED};
    for (size_t i = head; i < resume; i++) omitted.value += frames_in(entries[i]);
    tail = stack->count - resume;
    memmove(&entries[head + 1], &entries[resume], tail * sizeof *entries);
    entries[head] = omitted;
    stack->count = head + 1 + tail;
    stack->plain = CS_MIN(stack->plain, tail);
}

static void append(struct cs_folded *stack, struct cs_entry entry) {
    if (stack->count == CS_MOST_ENTRIES)
        cs_fold_keep_ends(stack, CS_MOST_ENTRIES / 2, 3 * (size_t)CS_LONGEST_CYCLE);
    size_t last = stack->count++;
    stack->entries[last] = entry;
    if (entry.kind == CS_ENTRY_OMITTED) {
        stack->plain = 0;
        return;
    }
    size_t earlier = stack->plain++;
    if (earlier < CS_LONGEST_CYCLE) stack->runs[earlier] = 0;
    for (size_t length = 1; length <= CS_MIN(earlier, (size_t)CS_LONGEST_CYCLE); length++) {
        uint32_t *run = &stack->runs[length - 1];
        *run = equal(entry, stack->entries[last - length]) ? *run + 1 : 0;
        if (*run < LEAST_FOLDED || *run < (LEAST_TURNS - 1) * length || *run % length) continue;
        stack->count -= *run;
        stack->entries[stack->count++] =
            (struct cs_entry){*run / length, (uint32_t)length, CS_ENTRY_REPEAT};
        stack->plain = stack->matched = 0;
        stack->in_cycle = true;
        return;
    }
}

/* The frames of a turn that was begun but not completed stand after the repeat. */
static void close_cycle(struct cs_folded *stack) {
    struct cs_entry begun[CS_LONGEST_CYCLE];
    size_t count = stack->matched, length = stack->entries[stack->count - 1].number;
    memcpy(begun, &stack->entries[stack->count - 1 - length], count * sizeof *begun);
    stack->in_cycle = false;
    for (size_t i = 0; i < count; i++) cs_fold_add(stack, begun[i]);
}

void cs_fold_add(struct cs_folded *stack, struct cs_entry entry) {
    while (stack->in_cycle) {
        struct cs_entry *repeat = &stack->entries[stack->count - 1];
        if (equal(entry, *(repeat - repeat->number + stack->matched))) {
            stack->matched = (stack->matched + 1) % repeat->number;
            repeat->value += stack->matched == 0;
            return;
        }
        close_cycle(stack);
    }
    append(stack, entry);
}

void cs_fold_finish(struct cs_folded *stack) {
    while (stack->in_cycle) close_cycle(stack);
}
