#include "heap/check/misuse.h"

#include <stdlib.h>

#include "state/settings.h"

/* Nobody reads more distinct records than this. The last few records are kept for the misuse that
 * ends the program, so that harmless ones cannot crowd it out. */
enum { MOST_RECORDS = 256, KEPT_FOR_FATAL = 8 };

static struct cs_misuse_record records[MOST_RECORDS];
static _Atomic size_t record_count;
static atomic_bool was_dropped;

static bool is_same(const struct cs_misuse *a, const struct cs_misuse *b) {
    return a->kind == b->kind && a->misused == b->misused && a->fatal == b->fatal &&
           a->block.allocated == b->block.allocated;
}

/* There is no lock, so two threads may each add a record of one misuse. The report joins them. */
static struct cs_misuse_record *record_for(const struct cs_misuse *misuse) {
    size_t count = record_count;
    for (size_t i = 0; i < count; i++)
        if (records[i].count && is_same(&records[i].misuse, misuse)) return &records[i];
    do {
        if (count >= MOST_RECORDS - (misuse->fatal ? 0U : KEPT_FOR_FATAL)) return NULL;
    } while (!atomic_compare_exchange_weak(&record_count, &count, count + 1));
    records[count].misuse = *misuse;
    return &records[count];
}

uint64_t cs_misuse_note(const struct cs_misuse *misuse) {
    struct cs_misuse noted = *misuse;
    noted.fatal &= !cs_settings.keeps_going;
    struct cs_misuse_record *record = record_for(&noted);
    uint64_t count = 0;
    if (record) {
        record->bytes += noted.block.size;
        count = ++record->count;
    } else {
        was_dropped = true;
    }
    if (noted.fatal) abort();
    return count;
}

bool cs_misuse_was_dropped(void) { return was_dropped; }

const struct cs_misuse_record *cs_misuse_at(size_t index) {
    return index < record_count ? &records[index] : NULL;
}

void cs_misuse_forget(void) {
    for (size_t i = 0; i < record_count; i++) records[i].count = records[i].bytes = 0;
    record_count = 0;
    was_dropped = false;
}
