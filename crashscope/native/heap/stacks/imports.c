#include "heap/stacks/imports.h"

#include "heap/stacks/interning.h"

/* The answers are cached by code object. A module's body has a new location at every line. */
static enum cs_location_owner owner_of(struct cs_import *import,
                                       const struct cs_python_frame *frame) {
    struct cs_code_owner *known =
        &import->owners[cs_hash_mix(0, frame->code) % CS_COUNT(import->owners)];
    uint32_t generation =
        atomic_load_explicit(cs_code_generation(frame->code), memory_order_relaxed);
    if (CS_UNLIKELY(known->code != frame->code || known->generation != generation)) {
        cs_location location = cs_location_keep(cs_location_of(frame));
        if (!location) return CS_OWNER_LIBRARY;
        *known = (struct cs_code_owner){frame->code, generation, cs_location_owner(location)};
    }
    return known->owner;
}

/* Walks outwards as far as the user's innermost frame, and returns the outermost frame on the way
 * that has called Python's importer.
 *
 * Imports nest hundreds of frames deep. But the importer allocates as soon as it is entered, so we
 * have already seen all that lies outside the innermost import. If the origin `is_known`, the walk
 * therefore ends at the next import out. */
static struct cs_python_frame find_origin(struct cs_import *import, struct cs_python_walk walk,
                                          bool is_known) {
    struct cs_python_frame origin = {.address = 0};
    for (bool called_importer = true; cs_python_walk_step(&walk);) {
        enum cs_location_owner owner = owner_of(import, &walk.frame);
        if (called_importer) origin = walk.frame;
        if (owner == CS_OWNER_USER) break;
        if (is_known && owner == CS_OWNER_IMPORTER && !called_importer)
            return cs_python_frame_at(import->origin.address);
        called_importer = owner == CS_OWNER_IMPORTER;
    }
    return origin;
}

void cs_import_begin(struct cs_import *import, cs_stack_id stack, uintptr_t thread_state) {
    for (; stack && cs_node_of(stack)->in_import; stack = cs_node_of(stack)->caller)
        import->root = stack;
    import->origin = find_origin(import, cs_python_walk_from(thread_state), false);
    import->importer = 0;
}

static bool is_within(struct cs_import *import, struct cs_python_walk walk) {
    for (enum cs_location_owner owner;
         (owner = owner_of(import, &walk.frame)) != CS_OWNER_IMPORTER;)
        if (owner == CS_OWNER_USER || !cs_python_walk_step(&walk)) return false;
    /* The frames further out are walked only when the importer has entered or left a function. */
    struct cs_python_frame origin = walk.frame.address == import->importer
                                        ? cs_python_frame_at(import->origin.address)
                                        : find_origin(import, walk, true);
    import->importer = walk.frame.address;
    return origin.address == import->origin.address && origin.code == import->origin.code &&
           origin.position == import->origin.position;
}

bool cs_import_goes_on(struct cs_import *import, struct cs_python_walk walk) {
    if (!is_within(import, walk)) import->root = 0;
    return import->root;
}

cs_stack_id cs_import_stack(const struct cs_import *import, struct cs_new_frame *frames,
                            size_t count, uintptr_t thread_state) {
    if (!count) return import->root;
    struct cs_python_frame frame = cs_python_frame_at(cs_python_top_frame(thread_state));
    cs_location location = cs_location_keep(cs_location_of(&frame));
    if (location) frames[count++] = (struct cs_new_frame){0, location, true};
    return cs_stack_on_top_of(import->root, frames, count);
}
