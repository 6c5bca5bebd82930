/* What we know of the allocator, which for all but glibc's and musl's is only its functions. */
#include "heap/linux/allocator.h"

#include "heap/linux/chunks.h"
#include "heap/linux/musl_groups.h"
#include "heap/model/system.h"
#include "heap/track/mappings.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/settings.h"
#include "target/linux/thread_status.h"
#include "target/memory.h"
#include "target/modules.h"
#include "unwind/rules.h"

struct cs_allocator cs_allocator;
struct cs_module cs_allocator_module, cs_loader;
atomic_bool cs_break_was_moved;

/* The part of the heap that grows by brk() which may hold blocks that we have not seen. */
static uintptr_t unseen_start, unseen_end = UINTPTR_MAX;
static bool is_glibc, is_musl, is_jemalloc, had_arenas, has_other_entries, is_replaced;

static uintptr_t program_break(void) { return (uintptr_t)CS_SYSCALL(brk, 0); }

static uintptr_t heap_start(void) {
    enum { START_BRK_FIELD = 47 };
    /* /proc then describes the emulator's heap. qemu starts the program's just after its data. */
    struct cs_module program;
    if (cs_is_emulated() && cs_module_next(&(struct cs_module_cursor){0}, &program))
        return (program.end + cs_os_page_size() - 1) & -cs_os_page_size();
    char stat[1024];
    cs_read_proc(cs_os_process_id(), "stat", stat, sizeof stat);
    const char *field = cs_stat_field(stat, START_BRK_FIELD);
    return (uintptr_t)cs_parse_number(&field, 10);
}

static uintptr_t allocator_symbol(const char *name) {
    return cs_module_symbol(&cs_allocator_module, name);
}

/* What mallinfo() gives: mallinfo2() is newer than the oldest glibc that we run on. If the sizes
 * have wrapped, they do not agree with the program break. */
struct usage {
    unsigned arena, unused[8], top;
};

static void note_unseen_memory(void) {
    struct usage (*read_usage)(void) = (struct usage(*)(void))allocator_symbol("mallinfo");
    uintptr_t start = heap_start(), end = program_break();
    struct usage usage = read_usage ? read_usage() : (struct usage){UINT32_MAX, .top = 0};
    /* If the program has moved the break itself, the sums do not agree either. */
    had_arenas = usage.arena != end - start;
    unseen_start = start;
    unseen_end = had_arenas ? end : end - usage.top;
}

void cs_os_tracking_starts(void) {
    bool is_first = !cs_settings.interposed || cs_is_own_code(cs_module_symbol(NULL, "malloc"));
    is_glibc = cs_module_at((uintptr_t)cs_allocator.allocate, &cs_allocator_module) &&
               allocator_symbol("gnu_get_libc_version") && is_first;
    if (is_glibc) note_unseen_memory();
    struct cs_module program;
    is_replaced = !is_first || (cs_module_next(&(struct cs_module_cursor){0}, &program) &&
                                cs_module_holds(&program, (uintptr_t)cs_allocator.allocate));
    if (!cs_module_at(cs_module_symbol(NULL, "_dl_allocate_tls"), &cs_loader))
        cs_loader = (struct cs_module){.start = 0};
    is_musl =
        !is_glibc && is_first && cs_is_c_library(&cs_allocator_module) && cs_musl_groups_find();
    is_jemalloc = !is_glibc && allocator_symbol("mallocx");
    has_other_entries =
        is_jemalloc ||
        (!is_glibc && (allocator_symbol("tc_malloc") || allocator_symbol("mi_malloc")));
}

/* glibc aligns each heap of a thread's arena to the largest size that it may grow to. */
enum { ARENA_HEAP = CS_WORD == 8 ? 64 << 20 : 1 << 20 };

/* Such a heap begins with four words: its arena, the previous heap, its size, and how much of it is
 * accessible. Returns the last of those, or 0 if the words do not fit a heap. */
static size_t arena_heap_size(uintptr_t start) {
    uintptr_t arena = cs_peek(start), previous = cs_peek(start + CS_WORD);
    uintptr_t size = cs_peek(start + 2 * CS_WORD), accessible = cs_peek(start + 3 * CS_WORD);
    bool is_heap = arena % ARENA_HEAP - 1 < 8 * CS_WORD && arena > ARENA_HEAP &&
                   previous % ARENA_HEAP == 0 && size && size <= accessible &&
                   accessible <= ARENA_HEAP && accessible % cs_os_page_size() == 0;
    return is_heap ? accessible : 0;
}

/* Only the nearest frames are looked at, because it is costly to learn where the stack ends. */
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

static bool is_in_programs_mapping(uintptr_t address) {
    if (!cs_tracked_mappings_hold()) return false;
    bool found = cs_tracked_mapping_at(address);
    cs_tracked_mappings_release();
    return found;
}

bool cs_os_is_never_unseen_block(uintptr_t address) {
    if (address % CS_WORD || is_local_variable(address)) return true;
    if (!is_glibc) return is_musl && !cs_musl_is_live_block(address);
    if (address % (2 * CS_WORD) || !cs_readable(address - CS_WORD) ||
        cs_module_at(address, &(struct cs_module){0}) || is_in_programs_mapping(address))
        return true;
    if (address >= unseen_end && address < program_break()) return true;
    return !had_arenas && !cs_within(address, unseen_start, unseen_end) &&
           !cs_may_be_mapped_chunk(address);
}

struct heap_visitors {
    cs_range_visitor *doubtful, *known;
};

/* The part of a heap below `unseen` was in use before tracking began, so any chunk there that is
 * not free may be a block that we have not seen. */
static void visit_heap(uintptr_t start, uintptr_t unseen, uintptr_t end, uintptr_t first_chunk,
                       struct heap_visitors visit) {
    unseen = cs_settings.interposed ? CS_MIN(CS_MAX(unseen, start), end) : end;
    visit.doubtful(start, unseen);
    visit.known(unseen, end);
    if (start < unseen) cs_each_free_chunk(first_chunk, end, visit.known);
}

/* The first chunk follows the heap's header and, in an arena's first heap, the arena. If we are
 * wrong about the place, the chunks do not add up, and so all count as used. */
static uintptr_t first_arena_chunk(uintptr_t start) {
    uintptr_t arena = cs_peek(start);
    return arena - start < ARENA_HEAP ? cs_arena_end(arena) : start + arena % ARENA_HEAP;
}

static void visit_arena_heaps(const struct cs_mapping *mapping, struct heap_visitors visit) {
    enum { MOST_MISSES = 4 }; /* a heap may share its mapping with what lies below it */
    uint64_t next = ((uint64_t)mapping->start + ARENA_HEAP - 1) & -(uint64_t)ARENA_HEAP;
    for (int misses = 0; next < mapping->end && misses < MOST_MISSES; next += ARENA_HEAP) {
        uintptr_t start = (uintptr_t)next, accessible = arena_heap_size(start);
        misses = accessible ? 0 : misses + 1;
        if (!accessible) continue;
        uintptr_t end = start + cs_peek(start + 2 * CS_WORD), first = first_arena_chunk(start);
        visit.known(start, first);
        visit_heap(start, had_arenas ? end : start, end, first, visit);
        visit.known(end, start + accessible);
    }
}

/* jemalloc describes its slabs and large blocks, by their addresses, in aligned pieces of its own.
 * Each begins with its size, a link, flags, and the start and size of its unused rest. */
static void visit_jemalloc_bases(const struct cs_mapping *mapping, cs_range_visitor *visit) {
    enum { ALIGNMENT = 2 << 20, REST = 2 * CS_WORD + sizeof(uint64_t) };
    for (uintptr_t at = (mapping->start + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT;
         cs_within(at, mapping->start, mapping->end); at += ALIGNMENT) {
        uintptr_t size = cs_peek(at), rest = cs_peek(at + REST);
        if (size && size % ALIGNMENT == 0 && rest > at &&
            rest + cs_peek(at + REST + CS_WORD) == at + size)
            visit(at, at + size);
    }
}

void cs_os_each_allocator_range(cs_range_visitor *doubtful, cs_range_visitor *known) {
    struct heap_visitors visit = {doubtful, known};
    if (is_musl) cs_musl_each_free_slot(known);
    uintptr_t start = is_glibc ? heap_start() : 0, end = program_break();
    if (start) visit_heap(start, cs_break_was_moved ? end : unseen_end, end, start, visit);
    for (const struct cs_mapping *each = cs_mappings; each < cs_mappings + cs_mapping_count;
         each++) {
        if (each->access[1] != 'w') continue;
        if (is_glibc && cs_module_holds(&cs_allocator_module, each->start))
            cs_find_main_bins(each->start, each->end, end, known);
        if (is_glibc && !*each->path) visit_arena_heaps(each, visit);
        if (is_jemalloc && !*each->path) visit_jemalloc_bases(each, known);
    }
}

bool cs_os_sees_every_block(void) { return cs_settings.interposed && !has_other_entries; }

bool cs_os_malloc_is_replaced(void) { return is_replaced; }

bool cs_os_allocator_has_block(const struct cs_call *call, uintptr_t address) {
    (void)call, (void)address;
    return false;
}

/* Each is known by a function that only it exports. */
const char *cs_os_allocator_name(void) {
    static const struct {
        const char *symbol, *name;
    } known[] = {{"gnu_get_libc_version", "glibc"},
                 {"__libc_start_main", "musl"},
                 {"mallocx", "jemalloc"},
                 {"tc_malloc", "tcmalloc"},
                 {"mi_malloc", "mimalloc"}};
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        if (cs_is_own_code(module.start) || !cs_module_symbol(&module, "malloc")) continue;
        for (size_t i = 0; i < CS_COUNT(known); i++)
            if (cs_module_symbol(&module, known[i].symbol)) return known[i].name;
        return "other";
    }
    return NULL;
}
