#include "heap/stacks/code_cache.h"

static struct cs_known_code entries[256][4];

/* Cursors at even distances in the longer line tables, noted as lookups pass them. */
static struct cs_line_cursor bookmarks[1 << 12];
static size_t bookmarks_used;

static struct cs_known_code *set_of(uintptr_t code) {
    return entries[cs_hash_mix(0, code) % CS_COUNT(entries)];
}

/* Each code object may be in any of the four entries of its set. The one that gives way is the one
 * whose line table is the cheapest to decode again. */
struct cs_known_code *cs_known_code_of(uintptr_t code) {
    struct cs_known_code *set = set_of(code), *victim = set;
    for (struct cs_known_code *each = set; each < set + CS_COUNT(*entries); each++) {
        if (each->code == code) return each;
        if (victim->code && (!each->code || each->bookmarks_set < victim->bookmarks_set))
            victim = each;
    }
    *victim = (struct cs_known_code){.code = code};
    return victim;
}

static void reserve_bookmarks(struct cs_known_code *entry, size_t count) {
    if (bookmarks_used + count > CS_COUNT(bookmarks)) {
        for (size_t set = 0; set < CS_COUNT(entries); set++)
            for (size_t way = 0; way < CS_COUNT(*entries); way++)
                entries[set][way].bookmarks_set = entries[set][way].bookmark_room = 0;
        bookmarks_used = 0;
    }
    entry->first_bookmark = (uint16_t)bookmarks_used;
    entry->bookmark_room = (uint16_t)count;
    bookmarks_used += count;
}

/* Decodes the line table from the nearest known point before the instruction, which is the last
 * lookup or a bookmark, and notes the new bookmarks that it passes. */
uint32_t cs_known_code_line(struct cs_known_code *entry, uintptr_t code, intptr_t instruction) {
    /* The spacing is in bytes. It widens in a vast table, so that sixteen of those fit. */
    enum { LEAST_SPACING = 256, MOST_BOOKMARKS = CS_COUNT(bookmarks) / 16 };
    size_t size = cs_python_line_table_size(code);
    size_t spacing = CS_MAX((size_t)LEAST_SPACING, size / MOST_BOOKMARKS);
    if (!entry->bookmark_room && size >= spacing) reserve_bookmarks(entry, size / spacing);

    struct cs_line_cursor *own = &bookmarks[entry->first_bookmark], *cursor = &entry->last;
    if ((intptr_t)cursor->instruction > instruction) *cursor = (struct cs_line_cursor){0};
    size_t low = CS_MIN(cursor->offset / spacing, (size_t)entry->bookmarks_set);
    for (size_t high = entry->bookmarks_set, middle = low; low < high; middle = (low + high) / 2) {
        if ((intptr_t)own[middle].instruction > instruction) {
            high = middle;
        } else {
            *cursor = own[middle];
            low = middle + 1;
        }
    }
    if (cursor->offset >= (entry->bookmarks_set + 1U) * spacing) /* its bookmarks were taken away */
        *cursor = (struct cs_line_cursor){0};
    for (;; own[entry->bookmarks_set++] = *cursor) {
        size_t limit = entry->bookmarks_set < entry->bookmark_room
                           ? (entry->bookmarks_set + 1U) * spacing
                           : SIZE_MAX;
        uint32_t line = cs_python_seek_line(code, cursor, instruction, limit);
        if (cursor->offset < limit) return line;
    }
}

void cs_code_cache_forget(uintptr_t code) {
    struct cs_known_code *set = set_of(code);
    for (struct cs_known_code *each = set; each < set + CS_COUNT(*entries); each++)
        if (each->code == code) each->code = 0;
}

/* Unused entries stay unwritten, so that their pages stay unallocated. */
void cs_code_cache_forget_names(void) {
    for (size_t set = 0; set < CS_COUNT(entries); set++)
        for (size_t way = 0; way < CS_COUNT(*entries); way++)
            if (entries[set][way].file) entries[set][way].file = 0;
}
