#include "heap/tables/samples.h"

#include "heap/tables/stack_tree.h"
#include "os/memory.h"
#include "state/published.h"

struct entry {
    _Atomic uintptr_t address; /* 0 while the entry is free */
    struct cs_sample sample;
    /* A removed entry keeps its link, so that a query which stands on it can go on. */
    _Atomic uint16_t next;
    uint16_t next_free;
};

enum { ENTRIES_PER_CHUNK = 1 << 10, MOST_ENTRIES = UINT16_MAX };

_Atomic uint16_t cs_sample_buckets[CS_SAMPLE_BUCKETS];

static struct entry *chunks[MOST_ENTRIES / ENTRIES_PER_CHUNK + 1];
static _Atomic uint16_t last_entry; /* they are numbered from 1 */
static uint16_t first_free;
static _Atomic uint32_t reuses;
static _Atomic uint64_t total_bytes, inherited_bytes;

static struct entry *entry_at(unsigned number) {
    return &chunks[number / ENTRIES_PER_CHUNK][number % ENTRIES_PER_CHUNK];
}

bool cs_samples_may_have(uintptr_t address) {
    uint32_t before = reuses;
    for (uint16_t at = *cs_sample_bucket(address); at; at = entry_at(at)->next)
        /* An entry that was used again may have led us into another chain. */
        if (entry_at(at)->address == address || reuses != before) return true;
    return reuses != before;
}

bool cs_samples_make_room(void) {
    if (last_entry == MOST_ENTRIES) return false;
    struct entry **chunk = &chunks[(last_entry + 1) / ENTRIES_PER_CHUNK];
    if (!*chunk) *chunk = cs_own_map(ENTRIES_PER_CHUNK * sizeof **chunk);
    return *chunk;
}

static uint16_t take_entry(void) {
    uint16_t number = first_free;
    if (number) {
        first_free = entry_at(number)->next_free;
        reuses++;
        return number;
    }
    if (!cs_samples_make_room()) return 0;
    return ++last_entry;
}

static void change_total(const struct cs_sample *sample, bool adds) {
    uint64_t change = adds ? sample->bytes : -sample->bytes;
    if (sample->is_inherited) inherited_bytes += change;
    atomic_store_explicit(&total_bytes, cs_samples_bytes() + change, memory_order_relaxed);
}

void cs_samples_add(uintptr_t address, struct cs_sample sample) {
    cs_samples_remove(address); /* its release may have passed us by */
    uint16_t number = take_entry();
    if (!number) return;
    struct entry *entry = entry_at(number);
    entry->sample = sample;
    atomic_store_explicit(&entry->next, *cs_sample_bucket(address), memory_order_release);
    atomic_store_explicit(&entry->address, address, memory_order_release);
    atomic_store_explicit(cs_sample_bucket(address), number, memory_order_release);
    change_total(&sample, true);
}

struct cs_sample cs_samples_remove(uintptr_t address) {
    _Atomic uint16_t *link = cs_sample_bucket(address);
    while (*link && entry_at(*link)->address != address) link = &entry_at(*link)->next;
    uint16_t number = *link;
    if (!number) return (struct cs_sample){.stack = 0};
    struct entry *entry = entry_at(number);
    atomic_store_explicit(link, entry->next, memory_order_release);
    atomic_store_explicit(&entry->address, 0, memory_order_release);
    entry->next_free = first_free;
    atomic_signal_fence(memory_order_release); /* for a fork between the two */
    first_free = number;
    change_total(&entry->sample, false);
    return entry->sample;
}

void cs_samples_clear(void) {
    for (unsigned number = 1; number <= last_entry; number++)
        if (entry_at(number)->address) cs_samples_remove(entry_at(number)->address);
}

uint64_t cs_samples_bytes(void) { return atomic_load_explicit(&total_bytes, memory_order_relaxed); }

void cs_samples_disown(void) {
    for (unsigned number = 1; number <= last_entry; number++)
        entry_at(number)->sample.is_inherited = true;
    inherited_bytes = cs_samples_bytes();
}

uint64_t cs_samples_inherited_bytes(void) { return inherited_bytes; }

void cs_samples_each(cs_sample_visitor *visit, void *state) {
    for (unsigned number = 1; number <= last_entry; number++) {
        const struct entry *entry = entry_at(number);
        uintptr_t address = entry->address;
        struct cs_sample sample = entry->sample;
        atomic_thread_fence(memory_order_acquire);
        if (address && address == entry->address) visit(address, &sample, state);
    }
}

CS_PUBLISH(sample_chunks, chunks);
CS_PUBLISH(last_sample, last_entry);

void cs_samples_fetch(void) {
    enum { SIZE = ENTRIES_PER_CHUNK * sizeof(struct entry) };
    CS_FETCH(last_sample, last_entry);
    CS_FETCH(sample_chunks, chunks);
    for (size_t i = 0; i < CS_COUNT(chunks); i++) chunks[i] = CS_FETCH_BLOCK(chunks[i], SIZE, SIZE);
    total_bytes = inherited_bytes = 0;
    for (unsigned number = 1; number <= last_entry; number++) {
        if (!chunks[number / ENTRIES_PER_CHUNK]) {
            last_entry = (uint16_t)(number - 1);
            break;
        }
        struct entry *entry = entry_at(number);
        if (entry->address && cs_stack_fetch(entry->sample.stack))
            change_total(&entry->sample, true);
        else
            entry->address = 0;
    }
}
