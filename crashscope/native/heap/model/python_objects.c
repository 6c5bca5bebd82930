#include "heap/model/python_objects.h"

#include "heap/model/devices.h"

enum { PAIR = 2 * CS_WORD }; /* the collector's links are one, and the managed fields another */

size_t cs_object_header(uintptr_t type) {
    bool has_links = cs_type_flags(type) & CS_COLLECTED && !cs_python.free_threaded;
    bool has_managed = cs_type_flags(type) & (CS_MANAGED_DICT | CS_MANAGED_WEAK_LIST);
    return (size_t)(has_links + has_managed) * PAIR;
}

/* A read that faults is slow, so words that cannot be pointers are not followed. */
uintptr_t cs_guess_type(uintptr_t address) {
    uintptr_t object = address;
    for (int steps = 0; steps < 2; steps++) {
        object = cs_peek(object + cs_python.layout.object_type);
        if (!cs_may_be_pointer(object) || object % CS_WORD || cs_is_in_device(object)) return 0;
    }
    return cs_python_type(address);
}

/* Python gets a large block from malloc(), and its debug hooks then put their headers inside it. */
uintptr_t cs_object_in_block(const struct cs_block *block) {
    enum { LARGEST_SMALL_OBJECT = 512 };
    bool is_large = block->size > LARGEST_SMALL_OBJECT;
    if (!cs_python.frames_known || (block->family != CS_FAMILY_PYTHON && !is_large)) return 0;
    size_t most_debug = is_large ? 2 * (size_t)PAIR : 0;
    for (size_t offset = 0; offset <= 2 * (size_t)PAIR + most_debug; offset += PAIR) {
        if (offset + cs_python.layout.object_size > block->size) break;
        uintptr_t type = cs_guess_type(block->start + offset);
        if (type && offset - cs_object_header(type) <= most_debug) return block->start + offset;
    }
    return 0;
}
