/* Greenlets of the `greenlet` package, from its version 2. */
#include "cpython/objects.h"
#include "cpython/tasks.h"
#include "os/os.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

/* Where a greenlet keeps its innermost frame while it is parked, or 0 if it is not. That is in a
 * C++ object, which the last field of the Python one points to. */
static uintptr_t place_of_top_frame(uintptr_t greenlet) {
    enum { FIELDS_SEARCHED = 16 };
    uintptr_t type = cs_python_is_a(greenlet, "greenlet.greenlet");
    uintptr_t fields = cs_peek(greenlet + cs_peek(type + layout->type_basic_size) - CS_WORD);
    for (size_t i = 0; type && fields && i < FIELDS_SEARCHED; i++)
        if (cs_python_is_a(cs_peek(fields + i * CS_WORD), "frame")) return fields + i * CS_WORD;
    return 0;
}

/* A part of a parked greenlet's native stack has been moved to the heap, and from 3.12 the chain of
 * frames runs through that stack. The bounds of the copy come shortly before the top frame. */
static uintptr_t where_it_is_now(uintptr_t address, uintptr_t top_frame_place) {
    enum { START = 6, COPY = 4, SIZE = 3 }; /* in words before that place */
    uintptr_t start = cs_peek(top_frame_place - START * CS_WORD);
    if (!cs_within(address, start, start + cs_peek(top_frame_place - SIZE * CS_WORD)))
        return address;
    return cs_peek(top_frame_place - COPY * CS_WORD) + (address - start);
}

void cs_python_greenlet_frames(uintptr_t greenlet, cs_python_frame_visitor *visit, void *state) {
    enum { DEEPEST = 4096 };
    uintptr_t place = place_of_top_frame(greenlet), address = place ? cs_peek(place) : 0;
    if (layout->frame_object_frame) address = cs_peek(address + layout->frame_object_frame);
    for (int depth = 0; address && depth < DEEPEST; depth++) {
        struct cs_python_frame frame = cs_python_frame_at(address);
        if (!cs_python_is_entry_frame(address) && cs_python_frame_is_real(&frame) &&
            !visit(&frame, state))
            return;
        address = where_it_is_now(cs_peek(address + layout->frame_previous), place);
    }
}

/* The garbage collector links each container into a circle, by two words before the object. */
static uintptr_t link_at(uintptr_t address) { return cs_peek(address) & ~(uintptr_t)3; }

static bool derives_from(uintptr_t type, uintptr_t base) {
    enum { DEEPEST_SUBCLASS = 8 };
    for (int depth = 0; type && type != base && depth < DEEPEST_SUBCLASS; depth++)
        type = cs_peek(type + layout->type_base);
    return type == base;
}

bool cs_python_each_greenlet(cs_python_object_visitor *visit) {
    enum { HEADS_WITHIN = 192, LIMIT_MS = 1000, OBJECTS_BETWEEN_CHECKS = 4096 };
    uintptr_t type = cs_python_global("greenlet", "greenlet");
    if (!type) return true;
    if (layout->free_threaded) return false; /* its collector has no lists */
    uintptr_t collector = cs_python_main_interpreter() + layout->interpreter_collector;
    uint64_t deadline = cs_os_monotonic_ms() + LIMIT_MS;
    size_t seen = 0;
    /* The generations differ between releases, so each is found as the head of a list. A collection
     * that runs meanwhile may lead us to another head. */
    for (uintptr_t head = collector; head < collector + HEADS_WITHIN; head += CS_WORD) {
        uintptr_t node = link_at(head);
        if (link_at(node + CS_WORD) != head) continue;
        for (; node && !cs_within(node, collector, collector + HEADS_WITHIN);
             node = link_at(node)) {
            uintptr_t object = node + 2 * CS_WORD;
            if (++seen % OBJECTS_BETWEEN_CHECKS == 0 && cs_os_monotonic_ms() > deadline)
                return false;
            if (derives_from(cs_peek(object + layout->object_type), type) &&
                place_of_top_frame(object) && !visit(object))
                return false;
        }
    }
    return true;
}
