#include "heap/track/sightings.h"

#include "cpython/installed_code.h"
#include "heap/stacks/interning.h"
#include "heap/stacks/locations.h"

static cs_location innermost_line(cs_stack_id stack) {
    while (stack && cs_node_of(stack)->kind == CS_NODE_NATIVE) stack = cs_node_of(stack)->caller;
    return stack ? (cs_location)cs_node_of(stack)->frame : 0;
}

static bool are_in_one_package(cs_location first, cs_location second) {
    struct cs_python_names one, other;
    uint32_t line;
    if (!cs_location_describe(first, &one, &line) || !cs_location_describe(second, &other, &line))
        return false;
    size_t folder = cs_packages_folder_length(one.file);
    size_t length = folder + 1 + strcspn(one.file + folder + 1, "/");
    return folder && strncmp(one.file, other.file, length + 1) == 0;
}

cs_stack_id cs_sight_call(uintptr_t thread_state, cs_stack_id earlier_use, uintptr_t library) {
    struct cs_new_frame frames[128];
    struct cs_python_walk walk = cs_python_walk_from(thread_state);
    if (!cs_python_walk_step(&walk)) return 0;
    struct cs_python_frame innermost = walk.frame;
    if (!are_in_one_package(cs_location_of(&innermost), innermost_line(earlier_use))) return 0;
    size_t count = 0;
    frames[count++] = (struct cs_new_frame){0, library, false};
    do {
        cs_location location = cs_location_keep(cs_location_of(&walk.frame));
        if (location) frames[count++] = (struct cs_new_frame){0, location, true};
    } while (count < CS_COUNT(frames) && cs_python_walk_step(&walk));
    /* If the thread has moved meanwhile, the frames may be of two stacks. */
    struct cs_python_frame again = cs_python_frame_at(cs_python_top_frame(thread_state));
    bool has_stayed = again.address == innermost.address && again.code == innermost.code &&
                      again.position == innermost.position;
    return has_stayed ? cs_stack_of_frames(frames, count) : 0;
}
