/* The heap at one moment, summed by stack: what a dump's heap records are written from. */
#pragma once

#include "heap/model/block.h"
#include "heap/tables/totals.h"
#include "os/pages.h"

/* All resident memory is of one of these kinds, or else unexplained. */
enum cs_memory_kind {
    CS_MEMORY_ALLOCATOR, /* live blocks, and the free memory between them */
    CS_MEMORY_LINKED_ALLOCATORS,
    CS_MEMORY_MAPPINGS, /* the program's other anonymous ones */
    CS_MEMORY_FILES,
    CS_MEMORY_GLOBALS,
    CS_MEMORY_STACKS,
    CS_MEMORY_OWN,
    CS_MEMORY_UNEXPLAINED,
    CS_MEMORY_KINDS,
};

/* Start from a zeroed one. */
struct cs_profile {
    const char *occasion; /* as the dump names it */
    uint32_t checkpoint;  /* only what was allocated since this one began counts */
    bool taken, scanned, objects_followed;
    bool is_estimate; /* it is made from samples */
    uint64_t time_ms, bytes, blocks;
    uint64_t import_bytes; /* see cs_sum_sites() */
    struct cs_resident resident;
    uint64_t older_bytes; /* of the blocks from before the checkpoint */
    bool has_account;
    uint64_t account[CS_MEMORY_KINDS];
    /* With an account: what is not resident of the blocks that count, and of the older ones. */
    uint64_t untouched, older_untouched;
    struct cs_totals live; /* a sum's note counts the blocks that are older than the checkpoint */
    struct cs_totals in_mappings;  /* the part of `live` that is no blocks; see tables/mapped.h */
    struct cs_totals lost;         /* by cs_loss_key(); a note counts warm blocks (see warm_up.h) */
    struct cs_totals lost_objects; /* by stack: the Python objects among those lost directly */
    /* Memory that the program mapped and wrote, and that holds no block that we know: its bytes,
     * and the stack that made the fullest such mapping. A scan fills these in. */
    uint64_t mapped_bytes;
    cs_stack_id mapped_by;
};

struct cs_loss {
    enum cs_loss_kind { CS_LOSS_DIRECT, CS_LOSS_INDIRECT, CS_LOSS_MAPPING } kind;
    cs_stack_id stack;
    cs_stack_id holder; /* of the lost block from which an indirect loss hangs */
};

CS_INLINE uint64_t cs_loss_key(enum cs_loss_kind kind, cs_stack_id stack, cs_stack_id holder) {
    return (uint64_t)kind << 62 | (uint64_t)holder << 32 | stack;
}

CS_INLINE struct cs_loss cs_loss_of(uint64_t key) {
    return (struct cs_loss){key >> 62, (cs_stack_id)key, (cs_stack_id)(key << 2 >> 34)};
}

/* Adds a block that is lost directly, or a mapping, which was made at this checkpoint. */
void cs_profile_add_loss(struct cs_totals *lost, enum cs_loss_kind kind, cs_stack_id stack,
                         uint64_t bytes, uint32_t checkpoint);

/* False for that of a leak check. */
bool cs_profile_is_of_whole_run(const struct cs_profile *profile);

/* `locking` is as for cs_blocks_each(). */
void cs_profile_take(struct cs_profile *profile, bool locking);

/* The first takes a profile from the samples, with no lock. The second only adds their sums to one,
 * and reads no file. */
void cs_profile_estimate(struct cs_profile *profile);
void cs_profile_add_samples(struct cs_profile *profile, bool with_inherited);

void cs_profile_free(struct cs_profile *profile);
