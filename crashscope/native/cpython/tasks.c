/* No header describes asyncio's C structures, so their fields are known by what they hold. */
#include "cpython/tasks.h"

#include "cpython/objects.h"
#include "cpython/threads.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

enum { LARGEST_TASK = 320 }; /* in bytes */

static bool is_generator(uintptr_t object) {
    return cs_python_is_a(object, "coroutine") || cs_python_is_a(object, "generator") ||
           cs_python_is_a(object, "async_generator");
}

/* The frame of a coroutine or generator that is suspended or has not begun; else 0. */
static uintptr_t suspended_frame(uintptr_t generator) {
    return is_generator(generator) ? cs_python_suspended_frame(generator) : 0;
}

/* What a suspended frame awaits is its top operand, though from 3.15 a counter lies above it. */
static uintptr_t awaited_by(uintptr_t frame) {
    size_t count = cs_python_slots_in_use(frame);
    size_t locals = cs_python_local_count(cs_python_frame_code(frame));
    uintptr_t object = count > locals ? cs_python_frame_slot(frame, count - 1) : 0;
    if (!object && count > locals + 1) object = cs_python_frame_slot(frame, count - 2);
    /* Each of these starts with the object that it passes the call on to. */
    static const char *const wrappers[] = {"anext_awaitable", "async_generator_asend",
                                           "async_generator_athrow", "coroutine_wrapper"};
    for (size_t i = 0; i < CS_COUNT(wrappers); i++)
        if (cs_python_is_a(object, wrappers[i])) object = cs_peek(object + layout->object_size);
    return object;
}

struct cs_python_task cs_python_task_at(uintptr_t task) {
    uintptr_t type = cs_python_is_a(task, "_asyncio.Task");
    if (!type)
        return (struct cs_python_task){cs_python_attribute(task, "_coro"),
                                       cs_python_attribute(task, "_name"),
                                       cs_python_attribute(task, "_fut_waiter")};
    /* In every version the coroutine lies between the awaited future and the name. */
    uintptr_t end = task + CS_MIN(cs_peek(type + layout->type_basic_size), (size_t)LARGEST_TASK);
    for (uintptr_t at = task + layout->object_size; at < end; at += CS_WORD)
        if (is_generator(cs_peek(at)))
            return (struct cs_python_task){cs_peek(at), cs_peek(at + CS_WORD),
                                           cs_peek(at - CS_WORD)};
    return (struct cs_python_task){.coroutine = 0};
}

void cs_python_task_frames(uintptr_t task, cs_python_frame_visitor *visit, void *state) {
    enum { DEEPEST = 256 };
    uintptr_t frames[DEEPEST], frame = suspended_frame(cs_python_task_at(task).coroutine);
    size_t count = 0;
    for (; frame && count < DEEPEST; frame = suspended_frame(awaited_by(frame)))
        frames[count++] = frame;
    while (count--) {
        struct cs_python_frame found = cs_python_frame_at(frames[count]);
        if (cs_python_frame_is_real(&found) && !visit(&found, state)) return;
    }
}

static bool visit_if_suspended(uintptr_t task, cs_python_object_visitor *visit) {
    return !suspended_frame(cs_python_task_at(task).coroutine) || visit(task);
}

/* How far into a task this node of a list is; 0 if it is in none. */
static size_t offset_in_task(uintptr_t node) {
    for (size_t offset = CS_WORD; offset < LARGEST_TASK; offset += CS_WORD)
        if (cs_python_is_a(node - offset, "_asyncio.Task")) return offset;
    return 0;
}

/* Visits the list whose head is this far into each thread state, and says whether there was one. */
static bool visit_lists_at(size_t offset, cs_python_object_visitor *visit, bool *goes_on) {
    enum { LONGEST_LIST = 1 << 20 };
    bool found = false;
    uintptr_t state;
    for (size_t i = 0; (state = cs_python_listed_thread(i)); i++) {
        uintptr_t head = state + offset, node = cs_peek(head);
        size_t inside = node != head && cs_peek(node + CS_WORD) == head ? offset_in_task(node) : 0;
        found |= inside != 0;
        for (size_t seen = 0; inside && *goes_on && node && node != head; node = cs_peek(node))
            *goes_on = seen++ < LONGEST_LIST && visit_if_suspended(node - inside, visit);
    }
    return found;
}

bool cs_python_each_task(cs_python_object_visitor *visit) {
    enum { LARGEST_STATE = 2048 };
    const char *name = layout->minor >= 12 ? "_scheduled_tasks" : "_all_tasks";
    uintptr_t references = cs_python_attribute(cs_python_global("asyncio.tasks", name), "data");
    bool goes_on = true;
    for (struct cs_python_entry entry = {0}; goes_on && cs_python_next_item(references, &entry);)
        goes_on = visit_if_suspended(cs_peek(entry.value + layout->object_size), visit);
    /* From 3.14 that weak set has only the tasks that are written in Python. */
    if (references && layout->minor >= 14)
        for (size_t offset = 0; offset < LARGEST_STATE && !visit_lists_at(offset, visit, &goes_on);)
            offset += CS_WORD;
    return goes_on;
}
