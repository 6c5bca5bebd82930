#include "heap/recent.h"

#include "capture/unloaded.h"
#include "unwind/rules.h"

static CS_NOINLINE void store_frames(const struct cs_caller *caller, uintptr_t *frames) {
    struct cs_caller frame = *caller;
    size_t depth = 0;
    do frames[depth++] = frame.pc;
    while (depth < CS_RECENT_FRAMES && cs_step(&frame));
    if (depth < CS_RECENT_FRAMES) frames[depth] = 0;
}

struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller) {
    struct cs_recent *recent = cs_recent_of(thread);
    struct cs_recent_record *record = &recent->records[recent->count++ % CS_RECENT_RECORDS];
    thread->busy = true;
    atomic_store_explicit(&record->operation, CS_NO_OPERATION, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);

    if (CS_UNLIKELY(
            !cs_backtrace_from_sp(caller->pc, caller->sp, record->frames, CS_RECENT_FRAMES)))
        store_frames(caller, record->frames);
    record->address = address;
    record->size = size;
    record->time = cs_recent_time(recent);
    record->thread = thread->id;
    record->unload_count = atomic_load_explicit(&cs_unload_count, memory_order_relaxed);
    record->place = cs_place_here();
    atomic_store_explicit(&record->operation, operation, memory_order_release);
    thread->busy = false;
    return record;
}

const char *cs_operation_name(enum cs_operation operation) {
    static const char *const names[] = {
        [CS_MALLOC] = "malloc",     [CS_CALLOC] = "calloc", [CS_REALLOC] = "realloc",
        [CS_MEMALIGN] = "memalign", [CS_NEW] = "new",       [CS_NEW_ARRAY] = "new[]",
        [CS_FREE] = "free",         [CS_DELETE] = "delete", [CS_DELETE_ARRAY] = "delete[]",
        [CS_MUNMAP] = "munmap",
    };
    return names[operation];
}
