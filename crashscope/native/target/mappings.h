/* The target's address space, as a list of its mappings.
 *
 * The list is a copy that lasts until it is read again, and only the thread that holds the dump
 * lock may use it. It is empty if the system does not give one. It leaves out the memory that the
 * dump's own tables spill into (os/spill.h), which may fill the very hole that a stale pointer led
 * to. */
#pragma once

#include "target/fault.h"

struct cs_mapping {
    uintptr_t start, end;
    uint64_t offset;  /* in the file */
    const char *path; /* of the file, or a name such as "[heap]"; empty if there is none */
    char access[5];   /* as "rw-p" */
    bool deleted;     /* the path no longer leads to the file */
};

/* In order of address. */
extern struct cs_mapping *cs_mappings;
extern size_t cs_mapping_count;

/* True if memory ran out, so that the list has gaps. Only cs_mappings_read_for() leaves it so. */
extern bool cs_mappings_are_partial;

/* Reads the list. If there is no memory for all of it, the list is left empty. */
void cs_mappings_read(void);

/* The same for a dump, where `fault` may be NULL. A crash makes do with a partial list, which still
 * has the code and what lies around the fault and the stack pointer. */
void cs_mappings_read_for(const struct cs_fault *fault);

/* Call it as a crash begins. On Windows a dump needs a thread to keep time, and the thread's stack
 * may go where a stale pointer leads. So there this reads the list at once, and the next reading
 * keeps the result. */
void cs_mappings_read_early(void);

/* The present size of the mapped file, which explains a SIGBUS. False if it is unknown. */
bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size);

/* Each port supplies cs_mappings_collect(). It calls cs_mappings_clear(), and then
 * cs_mappings_add(), which copies the path, for each mapping in order of address. */
void cs_mappings_collect(void);
void cs_mappings_clear(void);
void cs_mappings_add(struct cs_mapping mapping);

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
