/* Working out an unwind row from machine code, for functions that have neither a table entry nor a
 * frame pointer. Nearly all of musl is like that.
 *
 * Compiled code has one stack depth at each instruction, whichever path led there. So it is enough
 * to follow any one path, from the frame's pc to a return or from the function's start to the pc,
 * and add up what it does to sp. Nothing is run, and nothing on the stack is read. */
#pragma once

#include "unwind/tables.h"

/* `pc` is a return address unless the frame was interrupted. The row's return column is
 * CS_REGISTER_RA, and of the other registers it knows only sp and fp. */
bool cs_derive_row(uintptr_t pc, bool interrupted, struct cs_row *row);
