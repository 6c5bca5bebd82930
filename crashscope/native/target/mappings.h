/* A snapshot of the address space, for the thread that holds the dump lock. */
#pragma once

#include "base/base.h"

struct cs_mapping {
    uintptr_t start, end;
    uint64_t offset;
    const char *path; /* empty if there is none */
    char access[5];   /* as "rw-p" */
    bool deleted;
};

/* In order of address. */
extern struct cs_mapping cs_mappings[];
extern size_t cs_mapping_count;

void cs_mappings_read(void);

/* Call it as a crash begins. Where keeping time needs a thread, whose stack may go where a stale
 * pointer leads, this reads them at once, and the next cs_mappings_read() keeps the result. */
void cs_mappings_read_early(void);
bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size);

/* The index of the first mapping that ends above the address. */
static inline size_t cs_mapping_search(uintptr_t address) {
    size_t low = 0, high = cs_mapping_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cs_mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline const struct cs_mapping *cs_mapping_at(uintptr_t address) {
    size_t index = cs_mapping_search(address);
    return index < cs_mapping_count && cs_mappings[index].start <= address ? &cs_mappings[index]
                                                                           : NULL;
}
