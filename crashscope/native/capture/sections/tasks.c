/* Suspended asyncio tasks and parked greenlets. A server may have thousands, so those that wait in
 * one place share a record, unless another task's progress depends on them. */
#include "cpython/tasks.h"
#include "capture/format/python_names.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/sections.h"
#include "cpython/code.h"
#include "cpython/objects.h"
#include "cpython/with_blocks.h"
#include "os/spill.h"

enum { MOST_TASKS = 1 << 15, STACK_BUDGET = 2500, MOST_SEARCHES = 64 };

/* A task's ID is its index plus 1. */
struct task {
    uintptr_t object;
    uint32_t stack, count;
    uint32_t waits_for; /* the task that it awaits, or that holds the lock that it awaits */
    bool is_greenlet, awaits_lock, stands_alone;
};
CS_SPILL_ARRAY(tasks, struct task, 32, MOST_TASKS);
static uint32_t task_count;

static struct task *task_with(uint32_t id) { return cs_spill_at(&tasks, id - 1); }

static uint32_t *id_of(uintptr_t object) { return cs_defined(cs_hash_mix('T', object)); }

static bool add_task(uintptr_t object) {
    struct task *task = cs_spill_at(&tasks, task_count);
    if (!task) return false;
    *task =
        (struct task){.object = object, .is_greenlet = cs_python_is_a(object, "greenlet.greenlet")};
    task_count++;
    return true;
}

static void visit_frames(const struct task *task, cs_python_frame_visitor *visit, void *state) {
    (task->is_greenlet ? cs_python_greenlet_frames : cs_python_task_frames)(task->object, visit,
                                                                            state);
}

struct lock_search {
    uintptr_t lock;
    uint32_t holder;
    bool is_held;
};

/* The innermost frame of a task that waits for a lock is that lock's `acquire`. */
static bool find_awaited_lock(const struct cs_python_frame *frame, void *lock) {
    uintptr_t self = cs_python_local(frame->address, "self");
    if (cs_python_is_a(self, "Lock")) *(uintptr_t *)lock = self;
    return false;
}

static bool find_block(const struct cs_python_frame *frame, void *state) {
    struct lock_search *search = state;
    search->is_held = cs_python_with_line(frame, search->lock);
    return !search->is_held && !cs_python_gives_up(frame, search->lock);
}

/* 0 unless exactly one task is in a block of the lock. */
static uint32_t holder_of(uintptr_t lock) {
    struct lock_search search = {.lock = lock};
    for (uint32_t id = 1; id <= task_count; id++) {
        search.is_held = false;
        visit_frames(task_with(id), find_block, &search);
        if (search.is_held && search.holder) return 0;
        if (search.is_held) search.holder = id;
    }
    return search.holder;
}

/* Each search for a holder reads every task, so the answers are kept and their number limited. */
static void link_tasks(void) {
    struct lock_search searches[MOST_SEARCHES];
    size_t search_count = 0,
           most_searches = CS_MIN((size_t)MOST_SEARCHES, 1 + MOST_TASKS / task_count);
    for (uint32_t id = 1; id <= task_count; id++) {
        uint32_t *slot = id_of(task_with(id)->object);
        if (slot) *slot = id;
    }
    for (uint32_t id = 1; id <= task_count; id++) {
        struct task *task = task_with(id);
        uintptr_t lock = 0, awaited = cs_python_task_at(task->object).awaited;
        visit_frames(task, find_awaited_lock, &lock);
        if (!lock) {
            const uint32_t *slot = cs_python_task_at(awaited).coroutine ? id_of(awaited) : NULL;
            task->waits_for = slot ? *slot : 0;
            continue;
        }
        size_t index = 0;
        while (index < search_count && searches[index].lock != lock) index++;
        task->awaits_lock = true;
        if (index == most_searches) continue;
        if (index == search_count)
            searches[search_count++] =
                (struct lock_search){.lock = lock, .holder = holder_of(lock)};
        task->waits_for = searches[index].holder;
        if (task->waits_for) task_with(task->waits_for)->stands_alone = true;
    }
}

static bool is_in_cycle(uint32_t id) {
    enum { LONGEST_CYCLE = 16 };
    uint32_t at = task_with(id)->waits_for;
    for (int steps = 0; at && at != id && steps < LONGEST_CYCLE; steps++)
        at = task_with(at)->waits_for;
    return at == id;
}

static bool add_frame(const struct cs_python_frame *frame, void *unused) {
    (void)unused;
    cs_stack_add_code(frame->code, cs_python_frame_line(frame));
    return true;
}

static bool notice_frame(const struct cs_python_frame *frame, void *unused) {
    (void)unused;
    cs_python_names_notice(frame);
    return true;
}

static void add_name_field(const struct task *task) {
    uintptr_t name = task->is_greenlet ? cs_python_attribute(task->object, "name")
                                       : cs_python_task_at(task->object).name;
    int64_t number;
    if (!task->is_greenlet && cs_python_int(name, &number)) {
        struct cs_text *field = cs_field("name");
        CS_TEXT_ADD(field, "Task-");
        cs_text_add_decimal(field, number);
    } else if (cs_python_kind(name) == CS_PYTHON_TEXT) {
        visit_frames(task, notice_frame, NULL);
        cs_field_text("name", cs_shown_python_name(name));
    }
}

static bool is_overdue(const struct task *task, const struct cs_dump_request *request) {
    return request && task->object == request->overdue_task;
}

static bool write_task(uint32_t id, const struct cs_dump_request *request) {
    const struct task *task = task_with(id);
    char awaited[64] = "Lock";
    if (!task->awaits_lock)
        cs_python_type_name(cs_python_task_at(task->object).awaited, awaited, sizeof awaited);
    cs_record("task");
    cs_field_decimal("id", id);
    cs_field_text("kind", task->is_greenlet ? "greenlet" : "asyncio");
    add_name_field(task);
    cs_field_decimal("stack", task->stack);
    if (task->count > 1) cs_field_decimal("count", task->count);
    if (strcmp(awaited, "NoneType") != 0) cs_field_text("awaits", awaited);
    if (task->waits_for) cs_field_decimal("waits-for", task->waits_for);
    if (is_overdue(task, request)) {
        cs_field_decimal("overdue", 1);
        cs_field_decimal("loop-turns", request->loop_turns);
    }
    return task->stack && cs_record_end();
}

static void write_stack(struct task *task) {
    cs_stack_begin();
    visit_frames(task, add_frame, NULL);
    cs_stack_reached_root();
    task->stack = cs_stack_write(STACK_BUDGET);
}

/* The first few in a place keep their names. The last of those stands for all that follow. */
static void count_in_its_place(uint32_t id) {
    enum { NAMED_IN_A_PLACE = 4 };
    struct task *task = task_with(id);
    task->count = 1;
    for (uint64_t rank = 1; rank <= NAMED_IN_A_PLACE; rank++) {
        uint32_t *earlier = cs_defined(cs_hash_mix(cs_hash_mix('P', task->stack), rank));
        if (earlier && !*earlier) *earlier = id;
        if (!earlier || *earlier == id) return;
        if (rank < NAMED_IN_A_PLACE) continue;
        task_with(*earlier)->count++;
        task->count = 0;
    }
}

/* Stacks take only a part of the room, or none would be left for the records that refer to them. */
static bool write_ordinary_tasks(const struct cs_dump_request *request) {
    size_t reserved = cs_records_room() / 3;
    uint32_t last = 0;
    bool written = true;
    while (last < task_count && cs_records_room() > reserved) {
        struct task *task = task_with(++last);
        if (task->stands_alone) continue;
        write_stack(task);
        count_in_its_place(last);
    }
    for (uint32_t id = 1; id <= last; id++)
        if (task_with(id)->count) written &= write_task(id, request);
    return written && last == task_count;
}

void cs_write_tasks(const struct cs_trigger *trigger) {
    if (!cs_python.frames_known || !cs_tells_of_waits(trigger)) return;
    task_count = 0;
    bool written = cs_python_each_task(add_task);
    if (task_count) link_tasks();
    if (!cs_python_each_greenlet(add_task)) cs_note("The dump may lack some parked greenlets.");
    for (uint32_t id = 1; id <= task_count; id++) {
        struct task *task = task_with(id);
        task->stands_alone |= is_overdue(task, trigger->request) || is_in_cycle(id);
        if (!task->stands_alone) continue;
        write_stack(task);
        written &= write_task(id, trigger->request);
    }
    if (!write_ordinary_tasks(trigger->request) || !written)
        cs_note("Not all tasks fit in the dump.");
}
