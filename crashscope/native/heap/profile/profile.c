#include "heap/profile/profile.h"

#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/stacks/tracer.h"
#include "heap/stacks/warm_up.h"
#include "heap/tables/blocks.h"
#include "heap/tables/mapped.h"
#include "heap/tables/samples.h"
#include "os/os.h"
#include "state/settings.h"
#include "target/target.h"

struct counting {
    struct cs_profile *profile;
    struct cs_sum *last;
};

static void count_block(const struct cs_block *block, void *state) {
    struct counting *counting = state;
    struct cs_profile *profile = counting->profile;
    if (block->state != CS_BLOCK_LIVE || !block->allocated) return;
    if (!counting->last || counting->last->key != block->allocated)
        counting->last = cs_totals_add(&profile->live, block->allocated, 0, 0);
    if (!counting->last) return;
    if (block->checkpoint < profile->checkpoint) {
        counting->last->note++;
        profile->older_bytes += block->size;
        return;
    }
    counting->last->bytes += block->size;
    counting->last->blocks++;
    profile->bytes += block->size;
    profile->blocks++;
}

/* While realloc() copies a block, which may be most of the time, it is in no table. */
static void count_moving_blocks(struct counting *counting) {
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        const struct cs_tracer *tracer = thread->tracer;
        if (!tracer || !tracer->moving_block.start) continue;
        struct cs_block block = {.size = tracer->moving_block.size,
                                 .state = CS_BLOCK_LIVE,
                                 .allocated = tracer->moving_stack};
        count_block(&block, counting);
    }
}

/* Empties it, and notes the time and the resident memory. */
static void begin(struct cs_profile *profile) {
    cs_totals_free(&profile->live);
    cs_totals_free(&profile->in_mappings);
    profile->checkpoint = CS_MAX(profile->checkpoint, cs_heap.own_checkpoint);
    profile->bytes = profile->blocks = profile->older_bytes = 0;
    profile->time_ms = cs_os_monotonic_ms() - cs_settings.started_ms;
    if (!profile->has_account) profile->resident = cs_target_resident();
}

bool cs_profile_is_of_whole_run(const struct cs_profile *profile) {
    return profile->checkpoint == cs_heap.own_checkpoint;
}

void cs_profile_take(struct cs_profile *profile, bool locking) {
    begin(profile);
    struct counting counting = {profile, NULL};
    count_moving_blocks(&counting);
    cs_blocks_each(count_block, &counting, locking);
    if (cs_profile_is_of_whole_run(profile)) cs_mapped_add_to(&profile->in_mappings);
    for (size_t i = 0; i < profile->in_mappings.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->in_mappings, i);
        cs_totals_add(&profile->live, sum->key, sum->bytes, 0);
    }
    profile->taken = true;
}

void cs_profile_add_loss(struct cs_totals *lost, enum cs_loss_kind kind, cs_stack_id stack,
                         uint64_t bytes, uint32_t checkpoint) {
    struct cs_sum *sum = cs_totals_add(lost, cs_loss_key(kind, stack, 0), bytes, 1);
    if (sum && checkpoint >= cs_warm_up_end(stack)) sum->note++;
}

static void count_sample(uintptr_t address, const struct cs_sample *sample, void *state) {
    (void)address;
    struct cs_profile *profile = state;
    cs_totals_add(&profile->live, sample->stack, sample->bytes, sample->blocks);
    profile->bytes += sample->bytes;
    profile->blocks += sample->blocks;
}

static void count_own_sample(uintptr_t address, const struct cs_sample *sample, void *state) {
    if (!sample->is_inherited) count_sample(address, sample, state);
}

void cs_profile_add_samples(struct cs_profile *profile, bool with_inherited) {
    cs_samples_each(with_inherited ? count_sample : count_own_sample, profile);
}

void cs_profile_estimate(struct cs_profile *profile) {
    begin(profile);
    cs_profile_add_samples(profile, true);
    profile->taken = profile->is_estimate = true;
}

void cs_profile_free(struct cs_profile *profile) {
    cs_totals_free(&profile->live);
    cs_totals_free(&profile->in_mappings);
    cs_totals_free(&profile->lost);
    cs_totals_free(&profile->lost_objects);
    *profile = (struct cs_profile){.occasion = NULL};
}
