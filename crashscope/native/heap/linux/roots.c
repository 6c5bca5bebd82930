/* Which memory a leak scan need not read. */
#include <pthread.h>

#include "heap/model/devices.h"
#include "heap/model/system.h"
#include "heap/track/mappings.h"
#include "os/linux/kernel.h"
#include "os/linux/page_map.h"
#include "os/os.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"
#include "target/modules.h"

/* The C library keeps a thread's storage at the top of its stack, and both for a later thread. So a
 * mark in that storage says whose stack it is or was, without a call that could allocate. */
static CS_THREAD_LOCAL struct mark {
    uintptr_t proof, thread;
    uintptr_t descriptor; /* above the storage on x86, and below it on ARM */
} mark;

/* A mark holds its own address, scrambled by an arbitrary constant, so that no other data that
 * comes to lie there can pass for it. */
#define PROOF(address) ((address) ^ (uintptr_t)0xe3a1c5d7b2946f08U)

static _Atomic uintptr_t marks[1 << 13];
static _Atomic size_t mark_count;

void cs_os_mark_this_stack(void) {
    uintptr_t address = (uintptr_t)&mark;
    mark = (struct mark){PROOF(address), cs_os_thread_id(), (uintptr_t)pthread_self()};
    if (mark.thread == cs_os_process_id()) return;
    for (size_t i = 0; i < CS_MIN(mark_count, CS_COUNT(marks)); i++)
        if (marks[i] == address) return;
    marks[mark_count++ % CS_COUNT(marks)] = address;
}

static uintptr_t end_of_guard;

static void note_guards(uintptr_t start, uintptr_t end) {
    for (; start < end; start += cs_os_page_size())
        if (!cs_readable(start)) end_of_guard = start + cs_os_page_size();
}

/* Where the stack that holds this address begins: just above the nearest guard page, or 0 if there
 * is none. Since glibc 2.42 a guard may lie inside the mapping, which then holds many stacks. The
 * kernel lists such a page as swapped out, so it is among those that count as written. */
static uintptr_t stack_start(const struct cs_mapping *mapping, uintptr_t address) {
    enum { STEP = 4 << 20 }; /* half of a usual stack, so that the search ends soon */
    end_of_guard = 0;
    for (uintptr_t start, end = address & -cs_os_page_size(); end > mapping->start; end = start) {
        start = end - CS_MIN(end - mapping->start, (uintptr_t)STEP);
        cs_os_each_written_range(mapping, start, end, note_guards);
        if (end_of_guard) return end_of_guard;
    }
    bool has_guard =
        mapping > cs_mappings && mapping[-1].end == mapping->start && mapping[-1].access[0] == '-';
    return has_guard ? mapping->start : 0;
}

/* Whether glibc has taken back the stack of a thread that was joined or detached. It sets two flags
 * in the descriptor, and tells debuggers where. Before 2.34 it did not tell, but the place was
 * fixed on x86-64. Any unknown flag means that the word is not what we take it for. */
static bool was_released(uintptr_t descriptor, const uint32_t *flags_field) {
    enum { OFFSET = 2, OLD_OFFSET = 0x308, CANCELLATION = 0xf, EXITING_AND_TERMINATED = 0x30 };
    if (!flags_field && CS_WORD != 8) return false;
    uint32_t flags = cs_peek32(descriptor + (flags_field ? flags_field[OFFSET] : OLD_OFFSET));
    return (flags & ~(uint32_t)CANCELLATION) == EXITING_AND_TERMINATED;
}

static void visit_marked_stack(uintptr_t address, const struct cs_thread_view *threads,
                               size_t count, const uint32_t *flags_field, cs_range_visitor *visit) {
    /* A stack that the program made may share its mapping with anything. */
    const struct cs_mapping *mapping = cs_mapping_at(address);
    if (!mapping || *mapping->path || cs_peek(address) != PROOF(address) ||
        cs_tracked_mapping_at(address))
        return;
    uintptr_t start = stack_start(mapping, address);
    uintptr_t descriptor = cs_peek(address + offsetof(struct mark, descriptor));
    uintptr_t owner = cs_peek(address + offsetof(struct mark, thread)), live_from = descriptor;
    for (const struct cs_thread_view *view = threads; view < threads + count; view++) {
        uintptr_t sp = view->registers.value[CS_REGISTER_SP];
        if (view->id == owner)
            live_from = sp;
        else if (cs_within(sp, start, address))
            return; /* this stack has no guard, and the one that we found is another's */
    }
    if (!start || !cs_within(live_from, start, CS_MAX(address, descriptor) + 1)) return;
    visit(start, live_from);
    /* The descriptor's second word leads to the table of thread-local storage, which glibc keeps
     * for the next thread. The rest is dead, and that includes the thread's result. */
    if (descriptor > address && live_from == descriptor && was_released(descriptor, flags_field))
        visit(descriptor + 2 * CS_WORD, CS_MIN(mapping->end, (descriptor | 4095) + 1));
}

void cs_os_each_dead_stack(const struct cs_thread_view *threads, size_t count,
                           cs_range_visitor *visit) {
    for (const struct cs_thread_view *view = threads; view < threads + count; view++) {
        uintptr_t sp = view->registers.value[CS_REGISTER_SP];
        const struct cs_mapping *mapping = cs_mapping_at(sp);
        if (mapping && strcmp(mapping->path, "[stack]") == 0) visit(mapping->start, sp);
    }
    uintptr_t flags_field = cs_module_symbol(NULL, "_thread_db_pthread_cancelhandling");
    for (size_t i = 0; i < CS_MIN(mark_count, CS_COUNT(marks)); i++)
        visit_marked_stack(marks[i], threads, count, (const uint32_t *)flags_field, visit);
}

/* The first pages of a library count as written once we have hooked a function in its symbol table.
 * They hold no pointers, but do hold hashes that look like 32-bit addresses. */
static bool is_head_of_module(const struct cs_mapping *mapping) {
    return mapping->access[1] != 'w' && *mapping->path && !mapping->offset &&
           cs_is_elf_header(mapping->start);
}

static bool was_written(uint64_t entry, bool shared) {
    return entry >> CS_PAGE_SWAPPED & 1 ||
           (entry >> CS_PAGE_PRESENT && (shared || !(entry >> CS_PAGE_FROM_FILE & 1)));
}

/* Returns where it stopped, which is the end unless the kernel does not say. */
static uintptr_t each_by_page_map(uintptr_t start, uintptr_t end, bool shared,
                                  cs_range_visitor *visit) {
    uint64_t entries[1024];
    size_t page = cs_os_page_size();
    cs_file file = cs_page_map_open();
    if (file < 0) return start;
    uintptr_t run = start, at = start & -page;
    while (at < end) {
        size_t wanted = CS_MIN((end - at + page - 1) / page, CS_COUNT(entries));
        size_t count = cs_page_map_read(file, at, entries, wanted);
        if (!count) break;
        for (size_t i = 0; i < count; i++, at += page) {
            if (was_written(entries[i], shared)) continue;
            if (run < at) visit(run, at);
            run = CS_MIN(at + page, end);
        }
    }
    cs_os_close(file);
    if (at < end) return run;
    if (run < end) visit(run, end);
    return end;
}

void cs_os_each_written_range(const struct cs_mapping *mapping, uintptr_t start, uintptr_t end,
                              cs_range_visitor *visit) {
    /* A small range is quicker to read than to look up in the page map. Nothing but a sanitizer's
     * shadow memory is larger than `largest`. */
    static const uint64_t small = 64 << 10, largest = 1ULL << 40;
    bool writable = mapping->access[1] == 'w', shared = mapping->access[3] == 's';
    bool is_kernels = cs_starts_with(mapping->path, "[v");
    if (cs_mapping_is_device(mapping) || is_kernels || is_head_of_module(mapping) ||
        end - start > largest ||
        (!writable && (shared || (*mapping->path && mapping->access[2] == 'x'))))
        return;
    if (!writable || end - start > small) start = each_by_page_map(start, end, shared, visit);
    if (start < end && (writable || !*mapping->path)) visit(start, end);
}
