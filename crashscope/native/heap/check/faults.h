/* Finding misuse of checked blocks after the fact. What a dump calls waits for no lock. */
#pragma once

#include "heap/check/misuse.h"
#include "target/fault.h"

/* Whether a guard page, poison or the fill of a new block brought on the fault. */
bool cs_explain_fault(const struct cs_fault *fault, struct cs_misuse *misuse);

/* Whether it is misuse to touch this address in or beside the block. */
bool cs_explain_access(uintptr_t address, const struct cs_block *block, struct cs_misuse *misuse);

/* Pages that were opened for a bad access. */
struct cs_breach {
    uintptr_t start;
    size_t size;
};

/* Opens the pages that this misuse of a guarded block needs; none if that would harm another. */
struct cs_breach cs_allow_access(const struct cs_misuse *misuse);

/* If the settings say to keep going and a guard page brought on the fault, notes the misuse and
 * lets the instruction at `place` be tried again. The breach should be protected after that. */
bool cs_survive_fault(uintptr_t address, const char *access, struct cs_caller place,
                      struct cs_breach *breach);

/* Notes the damage to every block. Other threads must be halted, or the blocks frozen. */
void cs_note_damaged_blocks(void);
