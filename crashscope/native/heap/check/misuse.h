/* Misuse of the heap: what has been found, kept for the dump. */
#pragma once

#include "heap/model/block.h"

enum cs_misuse_kind {
    CS_DOUBLE_FREE = 1,
    CS_INVALID_FREE,
    CS_MISMATCHED_FREE,
    CS_OVERFLOW,
    CS_UNDERFLOW,
    CS_USE_AFTER_FREE,
    CS_UNINITIALISED,
    CS_OVERLAP,
    CS_ABSURD_SIZE,
};

struct cs_misuse {
    enum cs_misuse_kind kind;
    uintptr_t address;     /* that was freed, or the first byte that was damaged or touched */
    struct cs_block block; /* its state is unknown if there is none */
    cs_stack_id misused;
    enum cs_family released_by;
    /* "read" or "write"; "pointer" if one was read; "size" or "alignment" if delete had the wrong
     * one. NULL if unknown. */
    const char *access;
    const char *function; /* of the C library, if the misuse lies in its arguments */
    size_t given_size;    /* to delete */
    bool fatal;
    bool by_fault; /* the crashed thread's stack is that of the misuse */
};

/* Misuse with the same kind and stacks is kept once, and counted. */
struct cs_misuse_record {
    struct cs_misuse misuse;
    _Atomic uint64_t count, bytes;
};

/* If the misuse is fatal this aborts, unless the settings say to keep going. Returns how often it
 * has been noted, or 0 if there is no room for its record. */
uint64_t cs_misuse_note(const struct cs_misuse *misuse);

/* Whether some misuse has found no room. */
bool cs_misuse_was_dropped(void);

/* NULL after the last. A record whose count is 0 is not yet written. */
const struct cs_misuse_record *cs_misuse_at(size_t index);
void cs_misuse_forget(void);
