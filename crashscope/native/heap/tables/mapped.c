#include "heap/tables/mapped.h"

#include "heap/tables/stack_tree.h"
#include "state/published.h"

enum { MOST_STACKS = 1 << 10 };

struct row {
    uint64_t bytes;
    cs_stack_id stack;
};

static void *_Atomic table;
static _Atomic size_t row_count;
static _Atomic uint64_t total_bytes;

void cs_mapped_publish(struct cs_totals *by_stack) {
    size_t count = cs_totals_rank(by_stack, MOST_STACKS);
    struct row *rows = count ? cs_own_table(&table, MOST_STACKS * sizeof *rows) : NULL;
    uint64_t bytes = 0;
    for (size_t i = 0; rows && i < count; i++) {
        const struct cs_sum *sum = cs_totals_at(by_stack, i);
        rows[i] = (struct row){sum->bytes, (cs_stack_id)sum->key};
        bytes += sum->bytes;
    }
    row_count = rows ? count : 0;
    total_bytes = bytes;
}

uint64_t cs_mapped_bytes(void) { return total_bytes; }

void cs_mapped_add_to(struct cs_totals *by_stack) {
    for (size_t i = 0, count = row_count; i < count; i++) {
        const struct row *row = (const struct row *)table + i;
        cs_totals_add(by_stack, row->stack, row->bytes, 0);
    }
}

CS_PUBLISH(mapped_rows, table);
CS_PUBLISH(mapped_count, row_count);

void cs_mapped_fetch(void) {
    enum { SIZE = MOST_STACKS * sizeof(struct row) };
    CS_FETCH(mapped_count, row_count);
    CS_FETCH(mapped_rows, table);
    table = CS_FETCH_BLOCK(table, SIZE, SIZE);
    struct row *rows = table;
    size_t count = rows ? CS_MIN((size_t)row_count, (size_t)MOST_STACKS) : 0;
    total_bytes = 0;
    for (row_count = 0; row_count < count && cs_stack_fetch(rows[row_count].stack); row_count++)
        total_bytes += rows[row_count].bytes;
}
