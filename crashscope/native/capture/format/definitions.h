/* The records that stacks refer to: modules, generated code, Python files and Python functions.
 * Each is written once, before its first use. */
#pragma once

#include "cpython/code.h"
#include "target/modules.h"

void cs_definitions_start(void);

/* Writes the module, loaded or lately unloaded, that holds the address. False if there is none. */
bool cs_define_module_at(uintptr_t address);
bool cs_module_is_defined(const struct cs_module *module);

/* Writes the function that a JIT compiler has put at the address, if it has told its name. */
void cs_define_generated_at(uintptr_t address);

/* Whether an address that was stored at this cs_unload_count would now be taken for another
 * module's. */
bool cs_module_was_replaced(uintptr_t address, uint32_t unload_count);

/* The function's ID; 0 if the dump has no room for it. */
uint32_t cs_define_python_function(const struct cs_python_names *names);
