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
