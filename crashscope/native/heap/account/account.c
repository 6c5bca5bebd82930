/* The system joins neighbouring mappings, so one may hold memory of several kinds. Each first
 * counts whole for its likeliest kind. The ranges that we know better then claim their parts. */
#include "heap/account/account.h"

#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/tables/blocks.h"
#include "heap/tables/samples.h"
#include "heap/track/mappings.h"
#include "os/residency.h"
#include "state/services.h"

static uint64_t *account;
static bool is_known;

static void add_piece(uintptr_t start, size_t bytes, void *sum) {
    (void)start;
    *(uint64_t *)sum += bytes;
}

static uint64_t resident_in(uintptr_t start, uintptr_t end) {
    uint64_t bytes = 0;
    is_known = is_known && cs_os_each_resident_piece(start, end, add_piece, &bytes);
    return bytes;
}

static bool is_private_memory(const struct cs_mapping *mapping) {
    return mapping->access[0] == 'r' && mapping->access[3] == 'p' && *mapping->path != '/' &&
           !cs_starts_with(mapping->path, "[v");
}

static enum cs_memory_kind likeliest_kind(const struct cs_mapping *mapping) {
    if (!is_private_memory(mapping)) return CS_MEMORY_FILES;
    if (strcmp(mapping->path, "[stack]") == 0) return CS_MEMORY_STACKS;
    if (strcmp(mapping->path, "[heap]") == 0 ||
        cs_region_next(&(uintptr_t){mapping->start}, mapping->end))
        return CS_MEMORY_ALLOCATOR;
    /* The variables that start as zero follow the writable part of their module's file. */
    bool follows_module = mapping > cs_mappings && mapping[-1].end == mapping->start &&
                          *mapping[-1].path == '/' && strcmp(mapping[-1].access, "rw-p") == 0;
    return follows_module ? CS_MEMORY_GLOBALS : CS_MEMORY_UNEXPLAINED;
}

static void claim(uintptr_t start, uintptr_t end, enum cs_memory_kind kind) {
    for (const struct cs_mapping *each = cs_mappings + cs_mapping_search(start);
         each < cs_mappings + cs_mapping_count && each->start < end; each++) {
        if (each->access[0] != 'r') continue;
        uint64_t *from = &account[likeliest_kind(each)];
        uint64_t bytes = resident_in(CS_MAX(start, each->start), CS_MIN(end, each->end));
        bytes = CS_MIN(bytes, *from);
        *from -= bytes;
        account[kind] += bytes;
    }
}

static void claim_as_own(uintptr_t start, uintptr_t end) { claim(start, end, CS_MEMORY_OWN); }
static void claim_as_stack(uintptr_t start, uintptr_t end) { claim(start, end, CS_MEMORY_STACKS); }

/* Our own memory and the stacks may have grown since they were counted, which leaves the last claim
 * short. So the program's mappings go first: they must agree with the sum of their lines. */
static void claim_known_ranges(const struct cs_array *measured) {
    for (size_t i = 0; i < measured->count; i++) {
        const struct cs_tracked_mapping *mapping = (struct cs_tracked_mapping *)measured->items + i;
        claim(mapping->start, mapping->end,
              mapping->linked_allocator ? CS_MEMORY_LINKED_ALLOCATORS : CS_MEMORY_MAPPINGS);
    }
    cs_own_each(claim_as_own);
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next)
        claim_as_own((uintptr_t)cs_thread_signal_stack(thread),
                     (uintptr_t)cs_thread_memory_end(thread));
    cs_os_each_dead_stack(NULL, 0, claim_as_stack); /* with no thread listed, that is all of them */
}

/* Every large block is a sample. */
static void add_untouched(uintptr_t address, const struct cs_sample *sample, void *state) {
    struct cs_profile *profile = state;
    if (!sample->is_large) return;
    bool is_older = cs_blocks_find(address).checkpoint < cs_heap.own_checkpoint;
    uint64_t resident = resident_in(address, address + (uintptr_t)sample->bytes);
    *(is_older ? &profile->older_untouched : &profile->untouched) +=
        sample->bytes - CS_MIN(resident, sample->bytes);
}

void cs_account_take(struct cs_profile *profile) {
    if (!cs_heap_has(CS_TRACKS) || cs_os_has_own_filter()) return;
    cs_mappings_read();
    profile->resident = cs_os_resident();
    struct cs_array measured = {.items = NULL};
    if (!cs_mapping_count || !profile->resident.anonymous || !cs_copy_measured_mappings(&measured))
        return;
    is_known = true;
    account = memset(profile->account, 0, sizeof profile->account);
    account[CS_MEMORY_FILES] = profile->resident.bytes - profile->resident.anonymous;
    /* What is left of this are the written pages of files, which hold the modules' variables. */
    uint64_t anonymous = profile->resident.anonymous;
    for (const struct cs_mapping *each = cs_mappings; each < cs_mappings + cs_mapping_count;
         each++) {
        uint64_t bytes = is_private_memory(each) ? resident_in(each->start, each->end) : 0;
        account[likeliest_kind(each)] += bytes;
        anonymous -= CS_MIN(bytes, anonymous);
    }
    account[CS_MEMORY_GLOBALS] += anonymous;
    claim_known_ranges(&measured);
    cs_array_free(&measured);
    cs_samples_each(add_untouched, profile);
    profile->has_account = is_known;
}
