#include "heap/linux/musl_groups.h"

#include "target/memory.h"

enum { UNIT = 16, RECORD_PAGE = 4096 };

/* musl's `struct meta`, which describes one group. */
struct record {
    uintptr_t neighbours[2], group;
    uint32_t available, freed; /* a bit for each slot */
    uintptr_t last_slot : 5, freeable : 1, size_class : 6, pages : 8 * CS_WORD - 12;
};

/* The header of a page of records, which follow it. */
struct record_page {
    uint64_t secret;
    uintptr_t next;
    uint32_t count;
};

static uintptr_t first_page;

/* The bytes before a block give its slot's number and the way back to its group, which begins with
 * the address of its record. Returns that if the slot is in use; else 0. */
static uintptr_t record_of(uintptr_t block) {
    if (block % UNIT) return 0;
    uint32_t header = cs_peek32(block - 4), slot = header >> 8 & 31;
    uintptr_t units = header & 0xff ? cs_peek32(block - 8) : header >> 16;
    uintptr_t group = block - (units + 1) * UNIT, address = cs_peek(group);
    struct record record;
    bool is_live = cs_peek_bytes(&record, address, sizeof record) == sizeof record &&
                   record.group == group && slot <= record.last_slot &&
                   !((record.available | record.freed) >> slot & 1);
    return is_live ? address : 0;
}

bool cs_musl_groups_find(void) {
    void *probe = cs_allocator.allocate(1);
    uintptr_t page = record_of((uintptr_t)probe) & -(uintptr_t)RECORD_PAGE;
    cs_allocator.release(probe);
    if (!first_page) first_page = page;
    return page;
}

bool cs_musl_is_live_block(uintptr_t address) { return record_of(address); }

static void visit_free_slots(const struct record *record, cs_range_visitor *visit) {
    /* musl's `size_classes`. */
    static const uint16_t units[] = {1,    2,    3,    4,    5,    6,    7,    8,    9,    10,
                                     12,   15,   18,   20,   25,   31,   36,   42,   50,   63,
                                     72,   84,   102,  127,  146,  170,  204,  255,  292,  340,
                                     409,  511,  584,  682,  818,  1023, 1169, 1364, 1637, 2047,
                                     2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};
    if (!record->group || record->size_class >= CS_COUNT(units)) return;
    size_t size = !record->last_slot && record->pages ? (size_t)record->pages * RECORD_PAGE - UNIT
                                                      : (size_t)units[record->size_class] * UNIT;
    uintptr_t at = record->group + UNIT, run = at;
    for (unsigned slot = 0; slot <= record->last_slot; slot++, at += size) {
        if ((record->available | record->freed) >> slot & 1) continue;
        visit(run, at);
        run = at + size;
    }
    visit(run, at);
}

void cs_musl_each_free_slot(cs_range_visitor *visit) {
    enum { MOST_PAGES = 1 << 20, MOST_RECORDS = RECORD_PAGE / sizeof(struct record) };
    struct record_page page = {.next = first_page};
    for (int seen = 0; page.next && seen < MOST_PAGES; seen++) {
        uintptr_t records = page.next + sizeof page;
        if (cs_peek_bytes(&page, page.next, sizeof page) != sizeof page) return;
        for (size_t i = 0; i < CS_MIN(page.count, (uint32_t)MOST_RECORDS); i++) {
            struct record record = {.group = 0};
            cs_peek_bytes(&record, records + i * sizeof record, sizeof record);
            visit_free_slots(&record, visit);
        }
    }
}
