#include "monitor/overruns.h"

#include "capture/dump.h"
#include "cpython/interpreter.h"
#include "monitor/deadlines.h"
#include "os/fork.h"
#include "os/os.h"

enum { DUMPS_IN_A_ROW = 8, LEAST_GAP_MS = 1000, LASTING_GAP_MS = 10 * 60 * 1000 };
enum { TIMED_OUT_STATUS = 124 }; /* as timeout(1) has it */
static const uint64_t NEVER = UINT64_MAX;

/* Dumps are rationed as by a token bucket: a few may come in a row, a second apart, and after those
 * one in each LASTING_GAP_MS. The bucket is full again at `refilled_ms`. */
static uint64_t next_allowed_ms, refilled_ms;

struct look {
    uint64_t now, next;
    struct cs_deadline late; /* the one to dump, if it has a thread */
};

static void count_switches(struct cs_deadline *deadline, struct look *look) {
    if (deadline->due_ms - deadline->lead_ms > look->now) {
        look->next = CS_MIN(look->next, deadline->due_ms - deadline->lead_ms);
        return;
    }
    deadline->switches = cs_python_context_switches(deadline->thread_state);
    deadline->lead_ms = 0;
}

static void look_at(struct cs_deadline *deadline, void *state) {
    struct look *look = state;
    if (deadline->lead_ms) count_switches(deadline, look);
    uint64_t due =
        deadline->is_fatal ? deadline->due_ms : CS_MAX(deadline->due_ms, next_allowed_ms);
    if (due > look->now) {
        look->next = CS_MIN(look->next, due);
        return;
    }
    if (deadline->is_dumped) cs_os_exit_now(TIMED_OUT_STATUS); /* its grace is over */
    if (!look->late.thread || deadline->is_fatal ||
        (!look->late.is_fatal && deadline->due_ms < look->late.due_ms))
        look->late = *deadline;
    deadline->is_dumped = true;
    deadline->due_ms = NEVER;
}

static void begin_grace(struct cs_deadline *deadline, void *unused) {
    (void)unused;
    if (!deadline->is_fatal || deadline->due_ms != NEVER) return;
    deadline->due_ms = cs_os_monotonic_ms() + deadline->grace_ms;
    if (deadline->signal) cs_os_signal_thread(deadline->thread, deadline->signal);
}

static void ration_dumps(void) {
    uint64_t now = cs_os_monotonic_ms(), credit = (uint64_t)(DUMPS_IN_A_ROW - 1) * LASTING_GAP_MS;
    refilled_ms = CS_MAX(refilled_ms, now) + LASTING_GAP_MS;
    next_allowed_ms = CS_MAX(now + LEAST_GAP_MS, refilled_ms - CS_MIN(refilled_ms, credit));
}

uint64_t cs_look_for_overruns(void) {
    static char path[CS_PATH_SIZE];
    struct look look = {.now = cs_os_monotonic_ms(), .next = NEVER};
    cs_deadlines_each(look_at, &look);
    if (!look.late.thread) return look.next;
    bool loop_turns = cs_python_context_switches(look.late.thread_state) != look.late.switches;
    cs_dump_now(&(struct cs_dump_request){.kind = "hang",
                                          .timeout_ms = look.late.limit_ms,
                                          .overdue_thread = look.late.thread,
                                          .overdue_task = look.late.task,
                                          .loop_turns = loop_turns,
                                          .announce = true,
                                          .path = path});
    if (look.late.is_fatal)
        cs_deadlines_each(begin_grace, NULL);
    else
        ration_dumps();
    return look.now;
}

static void postpone(struct cs_deadline *deadline, void *milliseconds) {
    if (deadline->due_ms != NEVER) deadline->due_ms += *(uint64_t *)milliseconds;
}

void cs_postpone_deadlines(uint64_t milliseconds) { cs_deadlines_each(postpone, &milliseconds); }

static void start_afresh(void) { next_allowed_ms = refilled_ms = 0; }
CS_AFTER_FORK(start_afresh);
