/* A stack of any depth in bounded memory: recursion is folded as frames arrive, and of what is
 * still too long both ends are kept. */
#pragma once

#include "base/base.h"

/* Beside these, an entry's kind may be any enum cs_found_by, with an address as its value. */
enum cs_entry_kind {
    CS_ENTRY_CODE = 'p',     /* a code object; `number` is the line */
    CS_ENTRY_LOCATION = 'P', /* a cs_location */
    CS_ENTRY_REPEAT = 'r',   /* the last `number` entries occur `value` more times */
    CS_ENTRY_OMITTED = 'o',  /* `value` frames */
};

struct cs_entry {
    uintptr_t value;
    uint32_t number, kind;
};

enum { CS_MOST_ENTRIES = 1024, CS_LONGEST_CYCLE = 128 };

struct cs_folded {
    struct cs_entry entries[CS_MOST_ENTRIES];
    size_t count;
    size_t plain;                    /* how many of the last entries are frames */
    size_t matched;                  /* how many frames of the cycle have come again so far */
    bool in_cycle;                   /* the last entry is a repeat that may yet grow */
    uint32_t runs[CS_LONGEST_CYCLE]; /* how many entries in a row equal the one N + 1 before */
};

/* Start, add each frame from the innermost, and finish before reading the entries. */
void cs_fold_start(struct cs_folded *stack);
void cs_fold_add(struct cs_folded *stack, struct cs_entry entry);
void cs_fold_finish(struct cs_folded *stack);

/* Omits everything but at most `head` entries at the start and `tail` at the end. */
void cs_fold_keep_ends(struct cs_folded *stack, size_t head, size_t tail);
