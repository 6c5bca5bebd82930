/* The target's modules, which are its executable and the libraries that it has loaded, and the
 * symbols that they export.
 *
 * All of it is read from the loader's list and from each module's headers in memory; no file is
 * needed. Nothing here takes the loader's lock, so it is safe in a hook or a signal handler, but a
 * module that another thread is loading or unloading may be missed. */
#pragma once

#include "base/text.h"

/* Where the parts of a loaded module are. It means nothing once the module is unloaded. */
struct cs_module {
    uintptr_t start, end;
    uintptr_t bias;         /* an address in memory, less that in the file */
    uintptr_t unwind_index; /* .eh_frame_hdr, or 0 */
    uintptr_t entry_point; /* the first instruction, if this is the program or its loader; else 0 */
    uintptr_t name;        /* where the loader keeps its path */
    const char *mapped_path; /* in its place, if only the list of mappings knows the module */
    uintptr_t headers, header_count; /* the table of its segments */
    uintptr_t dynamic;               /* its dynamic section */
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

/* False after the last. */
bool cs_module_next(struct cs_module_cursor *cursor, struct cs_module *module);

/* False if no module holds the address. A gap between two segments is no part of a module. */
bool cs_module_at(uintptr_t address, struct cs_module *module);

/* Whether the address is in an executable segment of the module. */
bool cs_module_is_code(const struct cs_module *module, uintptr_t address);

/* Whether the address is in the code of this very library, or in the headers before it. */
bool cs_is_own_code(uintptr_t address);

/* As the loader has it: it may be relative, and on Linux the executable's is empty. */
void cs_module_path(const struct cs_module *module, char *path, size_t capacity);
void cs_module_describe(const struct cs_module *module, struct cs_module_facts *facts);

/* Whether the segment with this index, below `header_count`, holds read-only data; and where. */
bool cs_module_constants(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end);

/* The same for a segment that holds variables. */
bool cs_module_variables(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end);

/* Finds a constant of the module in which `prefix` is followed by a digit, and adds the number that
 * starts there, such as "2.36". It stands in for calling a function that returns a version. */
bool cs_module_add_version_after(const struct cs_module *module, const char *prefix,
                                 struct cs_text *text);

/* On Linux: whether the module that cs_module_next() gave with its cursor at this position, and
 * with this dynamic section, is still there. */
bool cs_module_is_still_loaded(uintptr_t position, uintptr_t dynamic);

/* Adds what identifies a module that has no build ID, as docs/dump-format.md defines it; or nothing
 * if its code cannot be read. It needs the dump lock. */
void cs_module_add_code_hash(const struct cs_module *module, struct cs_text *text);

/* The address of an exported symbol in a module or, given NULL, in the first that has it. 0 if
 * there is none. */
uintptr_t cs_module_symbol(const struct cs_module *module, const char *name);

/* The start of the exported function that holds the address, or 0. */
uintptr_t cs_exported_function_at(uintptr_t address);

/* Whether this is the module that calls main() and starts threads. */
bool cs_is_c_library(const struct cs_module *module);

/* Keeps the module at this address loaded for good, as we hold pointers into it. It calls the
 * loader, so it is neither for signal handlers nor for the outside build. */
void cs_module_pin(uintptr_t address);

/* Whether the address is between the start and the end, which counts the gaps too. */
CS_INLINE bool cs_module_holds(const struct cs_module *module, uintptr_t address) {
    return cs_within(address, module->start, module->end);
}
