#include "heap/survey.h"

#include "base/settings.h"
#include "heap/system.h"
#include "heap/tables/blocks.h"
#include "heap/track/tracer.h"
#include "os/os.h"

struct counting {
    struct cs_survey *survey;
    struct cs_sum *last;
};

static void count_block(const struct cs_block *block, void *state) {
    struct counting *counting = state;
    struct cs_survey *survey = counting->survey;
    if (block->state != CS_BLOCK_LIVE || !block->allocated) return;
    if (!counting->last || counting->last->key != block->allocated)
        counting->last = cs_tally_add(&survey->live, block->allocated, 0, 0);
    if (!counting->last) return;
    if (block->checkpoint < survey->checkpoint) {
        counting->last->note++;
        return;
    }
    counting->last->bytes += block->size;
    counting->last->blocks++;
    survey->bytes += block->size;
    survey->blocks++;
}

/* While realloc() copies a block, which may be most of the time, it is in no table. */
static void count_moving_blocks(struct counting *counting) {
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        const struct cs_tracer *tracer = *cs_tracer_of(thread);
        if (!tracer || !tracer->moving_block.start) continue;
        struct cs_block block = {.size = tracer->moving_block.size,
                                 .state = CS_BLOCK_LIVE,
                                 .allocated = tracer->moving_stack};
        count_block(&block, counting);
    }
}

void cs_survey_take(struct cs_survey *survey, bool latched) {
    cs_tally_free(&survey->live);
    survey->bytes = survey->blocks = 0;
    survey->time_ms = cs_os_monotonic_ms() - cs_settings.started_ms;
    survey->resident_bytes = cs_os_resident_bytes();
    struct counting counting = {survey, NULL};
    count_moving_blocks(&counting);
    cs_blocks_each(count_block, &counting, latched);
    survey->taken = true;
}

void cs_survey_free(struct cs_survey *survey) {
    cs_tally_free(&survey->live);
    cs_tally_free(&survey->lost);
    *survey = (struct cs_survey){.occasion = NULL};
}

bool cs_survey_dump(struct cs_survey *survey, char *path) {
    struct cs_heap_dump dump = {
        {.kind = "heap", .without_threads = true, .replace = *path, .path = path}, survey};
    return cs_dump_now(&dump.request);
}
