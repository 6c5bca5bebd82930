/* What we know of the allocator, which for all but glibc's is only its functions. */
#include "base/peek.h"
#include "heap/system.h"
#include "os/linux/heap_hooks.h"
#include "os/linux/kernel.h"
#include "os/modules.h"
#include "os/os.h"
#include "unwind/rules.h"

struct cs_allocator cs_allocator;

/* Below this, the heap that grows by brk() may hold blocks that we have not seen. */
static uintptr_t unseen_end = UINTPTR_MAX;
static bool is_glibc, had_arenas;
static atomic_bool break_was_moved;

/* glibc's allocator does not come through here, so the caller keeps memory of its own in the heap.
 */
CS_HOOK(CS_HOOKS_RESOURCES, void *, sbrk, intptr_t change) {
    if (change) break_was_moved = true;
    return CS_REAL(sbrk)(change);
}

void cs_os_hook_allocator(bool on) { cs_hooks_redirect(CS_HOOKS_HEAP, on); }
void cs_os_hook_resources(bool on) { cs_hooks_redirect(CS_HOOKS_RESOURCES, on); }

static uintptr_t program_break(void) { return (uintptr_t)CS_SYSCALL(brk, 0); }

static uintptr_t heap_start(void) {
    enum { START_BRK_FIELD = 47 };
    char stat[1024];
    cs_read_proc(cs_os_process_id(), "stat", stat, sizeof stat);
    const char *field = cs_stat_field(stat, START_BRK_FIELD);
    return (uintptr_t)cs_parse_number(&field, 10);
}

/* mallinfo2() is newer than the oldest glibc that we run on. */
struct usage {
    size_t arena, unused[8], top;
};

static void note_unseen_memory(const struct cs_module *module) {
    struct usage (*read_usage)(void) = (struct usage(*)(void))cs_module_symbol(module, "mallinfo2");
    uintptr_t start = heap_start(), end = program_break();
    struct usage usage = read_usage ? read_usage() : (struct usage){SIZE_MAX, .top = 0};
    /* If the program has moved the break itself, the sums do not agree either. */
    had_arenas = usage.arena != end - start;
    unseen_end = had_arenas ? end : end - usage.top;
}

void cs_os_tracking_starts(void) {
    cs_allocator = (struct cs_allocator){CS_REAL(malloc), CS_REAL(calloc), CS_REAL(memalign),
                                         CS_REAL(realloc), CS_REAL(free)};
    cs_tracker.stands_in_for_operators = cs_operators_are_standard();
    struct cs_module module;
    bool is_first = !cs_os_interposed() || cs_is_own_code(cs_module_symbol(NULL, "malloc"));
    is_glibc = cs_module_at((uintptr_t)cs_allocator.allocate, &module) &&
               cs_module_symbol(&module, "gnu_get_libc_version") && is_first;
    if (is_glibc) note_unseen_memory(&module);
}

/* A heap of another thread's arena is aligned to its largest size, and begins with its arena, the
 * previous heap, its size and how much is accessible. Returns that last, or 0. */
enum { ARENA_HEAP = CS_WORD == 8 ? 64 << 20 : 1 << 20 };

static size_t arena_heap_size(uintptr_t start) {
    uintptr_t arena = cs_peek(start), previous = cs_peek(start + CS_WORD);
    uintptr_t size = cs_peek(start + 2 * CS_WORD), accessible = cs_peek(start + 3 * CS_WORD);
    bool is_heap = arena % ARENA_HEAP - 1 < 8 * CS_WORD && arena > ARENA_HEAP &&
                   previous % ARENA_HEAP == 0 && size && size <= accessible &&
                   accessible <= ARENA_HEAP && accessible % cs_os_page_size() == 0;
    return is_heap ? accessible : 0;
}

/* Only the few frames next to the caller's are looked at: where the stack ends is costly to learn.
 */
static CS_NOINLINE bool is_local_variable(uintptr_t address) {
    enum { FRAMES = 32 };
    struct cs_caller frame = CS_CALLER();
    uintptr_t innermost = frame.sp;
    for (int depth = 0; depth < FRAMES && frame.sp <= address; depth++) {
        union cs_rule rule = cs_rule_for(frame.pc);
        if (!cs_rule_is_simple(rule) || !cs_apply_rule(&frame, rule)) return false;
    }
    return cs_within(address, innermost, frame.sp);
}

bool cs_os_is_never_unseen_block(uintptr_t address) {
    struct cs_module module;
    if (address % CS_WORD || is_local_variable(address)) return true;
    if (!is_glibc) return false;
    if (address % (2 * CS_WORD) || !cs_readable(address - CS_WORD) ||
        cs_module_at(address, &module))
        return true;
    if (address >= unseen_end && address < program_break()) return true;
    return !had_arenas && arena_heap_size(address & -(uintptr_t)ARENA_HEAP) > address % ARENA_HEAP;
}

void cs_os_each_allocator_range(cs_range_visitor *older, cs_range_visitor *newer) {
    for (const struct cs_mapping *mapping = cs_mappings;
         is_glibc && mapping < cs_mappings + cs_mapping_count; mapping++) {
        if (strcmp(mapping->path, "[heap]") == 0) {
            /* It may be one mapping with the end of the executable's data. */
            uintptr_t start = CS_MAX(mapping->start, heap_start());
            uintptr_t middle = CS_MIN(CS_MAX(unseen_end, start), mapping->end);
            older(start, middle);
            (break_was_moved ? older : newer)(middle, mapping->end);
        } else if (!*mapping->path && mapping->access[1] == 'w') {
            uint64_t start = ((uint64_t)mapping->start + ARENA_HEAP - 1) & -(uint64_t)ARENA_HEAP;
            for (int tries = 0; start < mapping->end && tries < 4; start += ARENA_HEAP) {
                size_t size = arena_heap_size((uintptr_t)start);
                tries = size ? 0 : tries + 1;
                if (size) (had_arenas ? older : newer)((uintptr_t)start, (uintptr_t)start + size);
            }
        }
    }
}
