/* The loader keeps its list in the heap, where an overrun destroys it. A dump then finds a module
 * through the kernel's list of mappings instead. */
#include "state/linux/own_signals.h"
#include "target/linux/elf_tables.h"

const struct cs_mapping *cs_first_mapping_of_code(uintptr_t address) {
    const struct cs_mapping *mapping =
        CS_OUTSIDE || cs_is_isolated() ? cs_mapping_at(address) : NULL;
    if (!mapping || mapping->access[2] != 'x' || mapping->path[0] != '/') return NULL;
    const char *path = mapping->path;
    while (mapping->offset && mapping > cs_mappings && strcmp(mapping[-1].path, path) == 0)
        mapping--;
    return mapping->offset ? NULL : mapping;
}
