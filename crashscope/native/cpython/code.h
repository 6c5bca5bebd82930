/* Reading code objects: the names and the line numbers of Python functions. A code object is known
 * by its address. Use this only when cs_python.frames_known. */
#pragma once

#include "cpython/interpreter.h"

/* In UTF-8; empty if unreadable. */
struct cs_python_names {
    char file[1024], function[256];
};

/* Whether the object has the type of code. A frame that is changing may point to anything. */
bool cs_python_is_code(uintptr_t object);

/* The function's name is the qualified one from Python 3.11. */
void cs_python_code_names(uintptr_t code, struct cs_python_names *names);

/* `instruction` counts code units from the start of the function. 0 if it has no line. */
uint32_t cs_python_code_line(uintptr_t code, intptr_t instruction);

/* A line table can only be decoded in order. This is a point between two of its entries, from which
 * decoding can resume. Zeroed, it is the start. */
struct cs_line_cursor {
    uint32_t offset, instruction, lines_passed;
};

/* In bytes; 0 if the table is damaged. */
size_t cs_python_line_table_size(uintptr_t code);

/* Like cs_python_code_line(), but from a cursor that is not past the instruction. The cursor moves
 * up to the instruction. It stops early, and 0 is returned, once its offset has reached `limit`. */
uint32_t cs_python_seek_line(uintptr_t code, struct cs_line_cursor *cursor, intptr_t instruction,
                             size_t limit);
