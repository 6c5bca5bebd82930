#include "heap/stacks/locations.h"

#include "cpython/authors.h"
#include "heap/stacks/code_cache.h"
#include "os/lock.h"
#include "os/os.h"
#include "os/pages.h"
#include "state/published.h"

enum {
    SMALL_TABLE = 1 << 19, /* bytes; some 20,000 lines, far more than the recent records name */
    BUCKETS = 1 << 14,
    INDEX_BITS = 24, /* the part of a location that is an index into the table */
};

bool cs_locations_ready;
struct cs_pair cs_location_cache[CS_LOCATION_CACHE_SIZE];
_Atomic uint32_t cs_code_generations[CS_CODE_SLOTS];

/* Strings and locations are both items, each stored once and known by its index in `words`. */
struct item {
    uint32_t next, size;
    char bytes[];
};

struct location {
    uint32_t file, function, line;
};

/* There are two tables. The temporary one serves the recent records, and is emptied whenever it is
 * full. The kept one serves the stack tree, and only grows.
 *
 * The top bits of a location are its table's epoch. That of the temporary table counts the times
 * that it was emptied, and that of the kept one never changes. */
enum { KEPT_EPOCH = UINT8_MAX };
static struct table {
    uint32_t *_Atomic words;
    uint32_t used, capacity, buckets[BUCKETS];
    uint8_t epoch;
} temporary, kept;

/* The one that new locations go to. */
static struct table *table = &temporary;

/* Temporary locations, each with its kept copy above it. */
static _Atomic uint64_t kept_copies[1 << 10];

/* A function with more allocating instructions than the cache holds would need a search of its line
 * table for every allocation. So once it has missed the cache many times, its locations name the
 * instruction instead, and the line is looked up only if a dump asks. If the function has been
 * freed by then, the line is unknown. Nothing is deferred with `keep`, because tracking groups
 * allocations by their lines. */
enum { DEFERRED = 1 << (INDEX_BITS - 1), INSTRUCTION_BITS = 20, LOOKUPS_BEFORE_DEFERRING = 2048 };
static struct deferred {
    _Atomic uintptr_t code;    /* 0 once it has died */
    _Atomic cs_location first; /* the location of its instruction 0 */
    uint32_t file, name;
} deferred[DEFERRED >> INSTRUCTION_BITS];
_Atomic size_t cs_deferred_count;

static cs_lock lock;
static void (*free_code)(uintptr_t code);

static struct item *item_at(const struct table *in, uint32_t index) {
    return (struct item *)&in->words[index];
}

static struct location location_at(const struct table *in, cs_location location) {
    struct location found;
    memcpy(&found, item_at(in, location % (1U << INDEX_BITS))->bytes, sizeof found);
    return found;
}

static uint32_t words_for(size_t size) { return (uint32_t)((sizeof(struct item) + size + 3) / 4); }

/* What one new location can take, with its two names. */
static bool has_room(const struct table *in) {
    return in->capacity - in->used >= 3 * words_for(sizeof(struct cs_python_names));
}

/* The old copy stays, for those that are reading it. */
static bool enlarge_kept(size_t size) {
    if (size / 4 <= kept.capacity) return true;
    uint32_t *words = cs_os_map(size);
    if (!words) return false;
    if (kept.words) memcpy(words, kept.words, kept.used * sizeof *words);
    kept.words = words;
    kept.used = CS_MAX(kept.used, 1U);
    kept.epoch = KEPT_EPOCH;
    kept.capacity = (uint32_t)(size / 4);
    return true;
}

static void forget_cached(void) {
    while (cs_deferred_count) deferred[--cs_deferred_count].code = 0;
    cs_code_cache_forget_names();
    cs_pairs_clear(cs_location_cache, CS_LOCATION_CACHE_SIZE);
}

static void empty_temporary(void) {
    temporary.epoch = (uint8_t)((temporary.epoch + 1) % KEPT_EPOCH);
    if (temporary.used) memset(temporary.buckets, 0, sizeof temporary.buckets);
    temporary.used = 1;
    for (size_t i = 0; kept.used && i < CS_COUNT(kept_copies); i++) kept_copies[i] = 0;
    forget_cached();
}

/* Inlined, so that a location's fixed size makes its hash and comparison a few instructions. */
CS_INLINE uint32_t intern(struct table *in, const void *bytes, size_t size) {
    uint32_t *bucket = &in->buckets[cs_hash_bytes(0, bytes, size) % BUCKETS];
    for (uint32_t index = *bucket; index; index = item_at(in, index)->next)
        if (item_at(in, index)->size == size && memcmp(item_at(in, index)->bytes, bytes, size) == 0)
            return index;
    struct item *item = item_at(in, in->used);
    item->next = *bucket;
    item->size = (uint32_t)size;
    memcpy(item->bytes, bytes, size);
    *bucket = in->used;
    in->used += words_for(size);
    return *bucket;
}

CS_INLINE cs_location location_in(struct table *in, struct location location) {
    return (uint32_t)in->epoch << INDEX_BITS | intern(in, &location, sizeof location);
}

static void defer(const struct cs_known_code *function) {
    struct deferred *entry = &deferred[cs_deferred_count];
    entry->file = function->file;
    entry->name = function->name;
    entry->first = (uint32_t)table->epoch << INDEX_BITS | DEFERRED |
                   (uint32_t)cs_deferred_count << INSTRUCTION_BITS;
    entry->code = function->code;
    cs_deferred_count++;
}

cs_location cs_deferred_location(const struct cs_python_frame *frame) {
    for (struct deferred *entry = deferred; entry < deferred + cs_deferred_count; entry++) {
        cs_location first = entry->first;
        if (entry->code != frame->code || entry->first != first) continue;
        uintptr_t instruction = (uintptr_t)cs_python_frame_instruction(frame);
        return instruction >> INSTRUCTION_BITS ? 0 : first + (cs_location)instruction;
    }
    return 0;
}

static cs_location intern_location(const struct cs_python_frame *frame) {
    struct cs_python_names names;
    if (!has_room(table) || cs_deferred_count == CS_COUNT(deferred)) {
        if (table == &kept) return 0;
        empty_temporary();
    }
    struct cs_known_code *function = cs_known_code_of(frame->code);
    uint32_t line = cs_known_code_line(function, frame->code, cs_python_frame_instruction(frame));
    if (function->file && table != &kept && ++function->lookups == LOOKUPS_BEFORE_DEFERRING &&
        function->bookmark_room)
        defer(function);
    if (function->file && function->line == line) return function->location;
    if (!function->file) {
        cs_python_code_names(frame->code, &names);
        function->lookups = 0;
        function->name = intern(table, names.function, strlen(names.function) + 1);
        function->file = intern(table, names.file, strlen(names.file) + 1);
    }
    function->line = line;
    function->location =
        location_in(table, (struct location){function->file, function->name, line});
    return function->location;
}

cs_location cs_location_missed(const struct cs_python_frame *frame, uint64_t key) {
    uint64_t generation = *cs_code_generation(frame->code);
    if (!cs_python_frame_is_real(frame)) return 0;
    cs_lock_take(&lock);
    cs_location location = intern_location(frame);
    cs_pair_set(cs_location_entry(key), key, generation << 32 | location);
    cs_lock_release(&lock);
    return location;
}

/* False if the location's table has been emptied. Else the table is in `*in`. */
static bool look_up(cs_location location, bool has_lock, struct table **in,
                    struct location *found) {
    uint8_t epoch = (uint8_t)(location >> INDEX_BITS);
    *in = epoch == KEPT_EPOCH ? &kept : &temporary;
    if (!location || epoch != (*in)->epoch || !(*in)->words) return false;
    if (*in == &temporary && location & DEFERRED) {
        const struct deferred *entry = &deferred[location % DEFERRED >> INSTRUCTION_BITS];
        uintptr_t code = entry->code;
        *found = (struct location){entry->file, entry->name, 0};
        intptr_t instruction = (intptr_t)(location % (1U << INSTRUCTION_BITS));
        if (code)
            found->line = has_lock ? cs_known_code_line(cs_known_code_of(code), code, instruction)
                                   : cs_python_code_line(code, instruction);
    } else {
        *found = location_at(*in, location);
    }
    return found->file < (*in)->used && found->function < (*in)->used;
}

static uint32_t keep_name(uint32_t index) {
    return intern(&kept, item_at(&temporary, index)->bytes, item_at(&temporary, index)->size);
}

cs_location cs_location_keep(cs_location location) {
    /* Only sampled stacks come here, so few names are needed. The limit is for a program that
     * compiles code under ever new names. */
    enum { LARGEST_SIZE = 2 << 20 };
    if (!location || location >> INDEX_BITS == KEPT_EPOCH) return location;
    _Atomic uint64_t *copy = &kept_copies[cs_hash_mix(0, location) % CS_COUNT(kept_copies)];
    uint64_t known = *copy;
    if ((cs_location)known == location) return (cs_location)(known >> 32);
    if (!cs_lock_take(&lock)) return 0;
    if (!has_room(&kept)) enlarge_kept(CS_MIN((size_t)kept.capacity * 8, (size_t)LARGEST_SIZE));
    struct table *in;
    struct location found;
    cs_location result = 0;
    if (has_room(&kept) && look_up(location, true, &in, &found)) {
        result = location_in(
            &kept, (struct location){keep_name(found.file), keep_name(found.function), found.line});
        *copy = (uint64_t)result << 32 | location;
    }
    cs_lock_release(&lock);
    return result;
}

bool cs_location_describe(cs_location location, struct cs_python_names *names, uint32_t *line) {
    struct table *in;
    struct location found;
    if (!look_up(location, false, &in, &found)) return false;
    cs_copy_string(names->file, item_at(in, found.file)->bytes, sizeof names->file);
    cs_copy_string(names->function, item_at(in, found.function)->bytes, sizeof names->function);
    *line = found.line;
    atomic_thread_fence(memory_order_acquire);
    return location >> INDEX_BITS == in->epoch;
}

enum cs_location_owner cs_location_owner(cs_location location) {
    struct location found = location_at(&kept, location);
    const char *file = item_at(&kept, found.file)->bytes;
    if (cs_starts_with(file, "<frozen importlib.")) return CS_OWNER_IMPORTER;
    switch (cs_function_author(file, item_at(&kept, found.function)->bytes)) {
    case CS_AUTHOR_USER: return CS_OWNER_USER;
    case CS_AUTHOR_ENTRY: return CS_OWNER_ENTRY;
    default: return CS_OWNER_LIBRARY;
    }
}

/* This replaces the deallocator of Python's code type. */
static void forget_and_free_code(uintptr_t code) {
    atomic_fetch_add_explicit(cs_code_generation(code), 1, memory_order_relaxed);
    cs_code_cache_forget(code);
    for (size_t i = 0; i < cs_deferred_count; i++)
        if (deferred[i].code == code) deferred[i].code = 0;
    free_code(code);
}

static bool choose_table(bool keep) {
    enum { LARGEST_KEPT = 64 << 20 }; /* as many words as INDEX_BITS can count */
    cs_lock_take(&lock);
    /* Under a limit on the address space, most of that must be left to the program. */
    if (keep && table != &kept &&
        enlarge_kept((size_t)CS_MIN(cs_os_address_space_limit() / 16, (uint64_t)LARGEST_KEPT))) {
        table = &kept;
        forget_cached();
    } else if (!table->capacity) {
        enlarge_kept(SMALL_TABLE / 4);
        temporary.words = cs_os_map(SMALL_TABLE);
        temporary.capacity = temporary.words ? SMALL_TABLE / 4 : 0;
        empty_temporary();
    }
    cs_lock_release(&lock);
    return table->capacity;
}

void cs_locations_start(bool keep) {
    if (!cs_python.frames_known) return;
    if (!choose_table(keep)) return;
    void (**slot)(uintptr_t) =
        (void (**)(uintptr_t))(cs_python.code_type + cs_python.layout.type_dealloc);
    if (!cs_locations_ready) {
        free_code = *slot;
        *slot = forget_and_free_code;
    }
    atomic_thread_fence(memory_order_release);
    cs_locations_ready = true;
}

CS_PUBLISH(passing_locations, temporary);
CS_PUBLISH(kept_locations, kept);
CS_PUBLISH(deferred_locations, deferred);

/* The copy has zeros at every index that a location can hold, and beyond. */
static void fetch_words(struct table *in) {
    enum { MOST_WORDS = 1 << INDEX_BITS, SPARE_BYTES = 64 };
    in->used = CS_MIN(in->used, (uint32_t)MOST_WORDS);
    in->words = CS_FETCH_BLOCK(in->words, in->used * sizeof(uint32_t),
                               MOST_WORDS * sizeof(uint32_t) + SPARE_BYTES);
}

void cs_locations_fetch(void) {
    CS_FETCH(deferred_locations, deferred);
    CS_FETCH(passing_locations, temporary);
    CS_FETCH(kept_locations, kept);
    fetch_words(&temporary);
    fetch_words(&kept);
}
