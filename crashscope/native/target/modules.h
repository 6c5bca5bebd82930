/* The executable and the libraries that are loaded. Nothing here takes the loader's lock, so a
 * module that another thread is loading or unloading may be missed. */
#pragma once

#include "base/text.h"

struct cs_module {
    uintptr_t start, end, bias;
    uintptr_t unwind_index; /* .eh_frame_hdr, or 0 */
    uintptr_t entry; /* the first instruction, if this is the program or its loader; else 0 */
    uintptr_t name;  /* where the loader keeps its path */
    uintptr_t headers, header_count, dynamic;
};

/* A module as a dump describes it, which outlasts the module. */
struct cs_module_facts {
    uintptr_t start, end, bias;
    char build_id[2 * 64 + 1];
    char path[1024];
    char pdb[128]; /* the name of the file with its debug information, on Windows */
};

/* Start from a zeroed cursor. Modules come in the order of loading. */
struct cs_module_cursor {
    uintptr_t position;
    unsigned count;
};

bool cs_module_next(struct cs_module_cursor *cursor, struct cs_module *module);
bool cs_module_at(uintptr_t address, struct cs_module *module);
bool cs_module_is_code(const struct cs_module *module, uintptr_t address);
bool cs_is_own_code(uintptr_t address);
void cs_module_path(const struct cs_module *module, char *path, size_t capacity);
void cs_module_describe(const struct cs_module *module, struct cs_module_facts *facts);

/* Whether the segment with this index, below `header_count`, holds read-only data; and where. */
bool cs_module_constants(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end);

/* Finds a constant of the module in which `prefix` is followed by a digit, and adds the number that
 * starts there, such as "2.36". It stands in for calling a function that returns a version. */
bool cs_module_add_version_after(const struct cs_module *module, const char *prefix,
                                 struct cs_text *text);

/* On Linux, for a module that cs_module_next() gave with its cursor at this position. */
bool cs_module_is_still_loaded(uintptr_t position, uintptr_t dynamic);

/* As docs/dump-format.md defines it. For the dumping thread only. */
void cs_module_add_code_hash(const struct cs_module *module, struct cs_text *text);

/* The address of an exported symbol in a module or, given NULL, in the first that has it; else 0.
 */
uintptr_t cs_module_symbol(const struct cs_module *module, const char *name);

/* The start of the exported function that holds the address, or 0. */
uintptr_t cs_exported_function_at(uintptr_t address);

/* Whether this is the module that calls main() and starts threads. */
bool cs_is_c_library(const struct cs_module *module);

/* Keeps the module loaded for good, as we hold pointers into it. Not for signal handlers. */
void cs_module_pin(uintptr_t address);

CS_INLINE bool cs_module_holds(const struct cs_module *module, uintptr_t address) {
    return cs_within(address, module->start, module->end);
}
