/* Reading code objects. */
#pragma once

#include "cpython/interpreter.h"

/* In UTF-8; empty if unreadable. */
struct cs_python_names {
    char file[1024], function[256];
};

bool cs_python_is_code(uintptr_t object);
void cs_python_code_names(uintptr_t code, struct cs_python_names *names);

/* 0 if the instruction has no line. */
uint32_t cs_python_code_line(uintptr_t code, intptr_t instruction);

/* A line table can only be decoded in order. This is a point between two of its entries, from which
 * decoding can resume. Zeroed, it is the start. */
struct cs_line_cursor {
    uint32_t offset, instruction, lines_passed;
};

size_t cs_python_line_table_size(uintptr_t code);

/* The same, from a cursor that is not past the instruction. The cursor moves up to it, but stops
 * early, and 0 is returned, once its offset has reached `limit`. */
uint32_t cs_python_seek_line(uintptr_t code, struct cs_line_cursor *cursor, intptr_t instruction,
                             size_t limit);
