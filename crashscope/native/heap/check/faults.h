/* Finding misuse of fenced blocks after the fact. Nothing here waits for a lock. */
#pragma once

#include "capture/dump.h"
#include "heap/track/misuse.h"

/* Whether a guard page or poison brought on the fault. */
bool cs_explain_fault(const struct cs_fault *fault, struct cs_misuse *misuse);

/* Notes the damage to every block. Other threads must be halted, or the blocks frozen. */
void cs_note_damaged_blocks(void);
