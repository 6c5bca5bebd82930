/* Which memory a leak scan need not read. */
#include <pthread.h>
#include <unistd.h>

#include "base/peek.h"
#include "heap/system.h"
#include "heap/track/resources.h"
#include "os/linux/elf_tables.h"
#include "os/linux/kernel.h"
#include "os/modules.h"
#include "os/os.h"

/* The C library keeps a thread's storage at the top of its stack, and both for a later thread. So a
 * mark in that storage says whose stack it is or was, without a call that could allocate. */
static CS_THREAD_LOCAL struct mark {
    uintptr_t proof, thread;
    uintptr_t descriptor; /* above the storage on x86, and below it on ARM */
} mark;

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

/* A stack that the program made may share its mapping with anything. */
static const struct cs_mapping *library_stack_at(uintptr_t address) {
    const struct cs_mapping *mapping = cs_mapping_at(address);
    bool is_stack = mapping && mapping > cs_mappings && mapping[-1].end == mapping->start &&
                    mapping[-1].access[0] == '-' && !*mapping->path &&
                    cs_peek(address) == PROOF(address) && !cs_tracked_mapping_at(address);
    return is_stack ? mapping : NULL;
}

/* glibc tells debuggers where a descriptor has the thread's ID, which joining sets to -1. */
static bool was_joined(uintptr_t descriptor, const uint32_t *id_field) {
    enum { OFFSET = 2 };
    return id_field && (uint32_t)cs_peek(descriptor + id_field[OFFSET]) == UINT32_MAX;
}

void cs_os_each_dead_stack(const struct cs_thread_view *threads, size_t count,
                           cs_range_visitor *visit) {
    for (const struct cs_thread_view *view = threads; view < threads + count; view++) {
        uintptr_t sp = view->registers.value[CS_REGISTER_SP];
        const struct cs_mapping *mapping = cs_mapping_at(sp);
        if (mapping && strcmp(mapping->path, "[stack]") == 0) visit(mapping->start, sp);
    }
    const uint32_t *id_field = (const uint32_t *)cs_module_symbol(NULL, "_thread_db_pthread_tid");
    for (size_t i = 0; i < CS_MIN(mark_count, CS_COUNT(marks)); i++) {
        uintptr_t address = marks[i];
        const struct cs_mapping *stack = library_stack_at(address);
        if (!stack) continue;
        uintptr_t descriptor = cs_peek(address + offsetof(struct mark, descriptor));
        uintptr_t owner = cs_peek(address + offsetof(struct mark, thread)), live_from = descriptor;
        for (const struct cs_thread_view *view = threads; view < threads + count; view++)
            if (view->id == owner) live_from = view->registers.value[CS_REGISTER_SP];
        if (!cs_within(live_from, stack->start, CS_MAX(address, descriptor) + 1)) continue;
        visit(stack->start, live_from);
        /* The second word leads to the table of storage, which is kept. The result is not. */
        if (descriptor > address && live_from == descriptor && was_joined(descriptor, id_field))
            visit(descriptor + 2 * CS_WORD, CS_MIN(stack->end, (descriptor | 4095) + 1));
    }
}

/* Reading a device can have effects. Memory that is shared has the name of one too. */
static bool is_device(const char *path) {
    return cs_starts_with(path, "/dev/") && !cs_starts_with(path, "/dev/zero") &&
           !cs_starts_with(path, "/dev/shm/");
}

/* We write to a library's symbol table, whose hashes look like the addresses of 32 bits. */
static bool is_head_of_module(const struct cs_mapping *mapping) {
    return mapping->access[1] != 'w' && *mapping->path && !mapping->offset &&
           cs_is_elf_header(mapping->start);
}

static bool was_written(uint64_t entry, bool shared) {
    enum { FROM_FILE = 61, SWAPPED = 62, PRESENT = 63 };
    return entry >> SWAPPED & 1 || (entry >> PRESENT && (shared || !(entry >> FROM_FILE & 1)));
}

/* Returns where it stopped, which is the end unless the kernel does not say. */
static uintptr_t each_by_page_map(uintptr_t start, uintptr_t end, bool shared,
                                  cs_range_visitor *visit) {
    uint64_t entries[1024];
    size_t page = cs_os_page_size();
    cs_file file = cs_os_open("/proc/thread-self/pagemap");
    if (file < 0) return start;
    uintptr_t run = start, at = start & -page;
    for (bool readable = lseek((int)file, (off_t)(at / page * sizeof *entries), SEEK_SET) >= 0;
         readable && at < end;) {
        size_t wanted = CS_MIN((end - at + page - 1) / page, CS_COUNT(entries));
        size_t count = cs_os_read(file, entries, wanted * sizeof *entries) / sizeof *entries;
        readable = count;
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
    /* Nothing but a sanitizer's shadow is as large as the second. */
    static const uint64_t small = 64 << 10, largest = 1ULL << 40;
    bool writable = mapping->access[1] == 'w', shared = mapping->access[3] == 's';
    bool is_kernels = cs_starts_with(mapping->path, "[v");
    if (is_device(mapping->path) || is_kernels || is_head_of_module(mapping) ||
        end - start > largest ||
        (!writable && (shared || (*mapping->path && mapping->access[2] == 'x'))))
        return;
    if (!writable || end - start > small) start = each_by_page_map(start, end, shared, visit);
    if (start < end && (writable || !*mapping->path)) visit(start, end);
}
