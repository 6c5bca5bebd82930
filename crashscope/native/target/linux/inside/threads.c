/* Getting at other threads' registers.
 *
 * In a crash every thread is sent a signal, and stays in our handler for good. A program that is to
 * go on must not notice, and a signal makes some system calls fail with EINTR. So there a blocked
 * thread is read through /proc, and a running one is caught by a timer on its own CPU time, which
 * the kernel fires on the way back to user code. */
#include "target/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "os/linux/kernel.h"
#include "os/os.h"
#include "os/spill.h"
#include "state/isolation.h"
#include "state/linux/own_signals.h"
#include "state/services.h"
#include "target/linux/thread_requests.h"
#include "target/linux/thread_status.h"
#include "target/memory.h"

/* How long a thread gets to answer. One on a busy machine may wait a while for a CPU, but one that
 * is stuck in the kernel never answers. */
enum { PATIENCE_MS = 250 };

/* A request goes IDLE -> ASKED -> ANSWERING -> ANSWERED. The thread that has answered then waits
 * until it is IDLE again. */
enum phase { IDLE, ASKED, ANSWERING, ANSWERED };

struct request {
    _Atomic uint32_t phase;
    struct cs_thread_status status;
    uint64_t times_blocked;               /* when it was listed */
    const struct cs_registers *registers; /* on the stack of the thread, while it waits */
};

CS_SPILL_ARRAY(requests, struct request, CS_USUAL_THREADS, CS_MOST_THREADS);
static size_t request_count;
static bool stopping;

CS_THREAD_LOCAL const struct cs_interrupted *cs_interrupted;

static struct request *request_at(size_t index) { return cs_spill_at(&requests, index); }

bool cs_is_thread_request(const siginfo_t *info) {
    return (info->si_code == SI_QUEUE || info->si_code == SI_TIMER) &&
           cs_spill_holds(&requests, info->si_value.sival_ptr);
}

void cs_answer_thread_request(const siginfo_t *info, const struct cs_registers *registers) {
    struct request *request = info->si_value.sival_ptr;
    uint32_t asked = ASKED;
    if (request->status.id != cs_os_thread_id() ||
        !atomic_compare_exchange_strong(&request->phase, &asked, ANSWERING))
        return;           /* too late */
    cs_os_hold_signals(); /* until this handler returns */
    request->registers = registers;
    request->phase = ANSWERED;
    cs_os_wake(&request->phase);
    while (request->phase == ANSWERED) cs_os_wait(&request->phase, ANSWERED, 1000);
}

/* A thread in sigwait() cannot, as that would hand our signal to the program. */
static bool can_take(const struct cs_thread_status *status, int number) {
    return number && !(status->blocked & CS_SIGNAL_BIT(number)) &&
           status->syscall != SYS_rt_sigtimedwait;
}

/* A running thread is asked even if it blocks the signal. /proc does not say where it is, so there
 * is no other way; and the C library blocks signals for moments, as when it starts a thread. */
static bool is_worth_asking(const struct cs_thread_status *status, int number) {
    return can_take(status, number) || (number && !status->sp && !cs_is_emulated());
}

struct listing {
    uint32_t caller;
    int number;
    size_t already_listed;
};

static void list_thread(const char *name, void *state) {
    const struct listing *listing = state;
    uint32_t id = (uint32_t)cs_parse_number(&name, 10);
    if (id == listing->caller || cs_is_service_thread(id)) return;
    for (size_t i = 0; i < listing->already_listed; i++)
        if (request_at(i)->status.id == id) return;
    struct request *request = request_at(request_count);
    if (!request) return;
    request->phase = IDLE;
    request->status.id = id;
    if (stopping && !cs_read_thread_status(id, &request->status)) return;
    if (!stopping) request->times_blocked = cs_times_blocked(id);
    request_count++;
    if (!stopping || !is_worth_asking(&request->status, listing->number)) return;
    siginfo_t info = {.si_signo = listing->number, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = request;
    request->phase = ASKED;
    if (CS_SYSCALL(rt_tgsigqueueinfo, cs_os_process_id(), id, listing->number, &info) < 0)
        request->phase = IDLE;
}

static bool is_open(const struct request *request) {
    uint32_t phase = request->phase;
    return phase == ASKED || phase == ANSWERING;
}

static void await_answers(size_t first, uint64_t deadline) {
    for (size_t i = first; i < request_count; i++) {
        struct request *request = request_at(i);
        while (is_open(request) && cs_os_monotonic_ms() < deadline &&
               CS_SYSCALL(tgkill, cs_os_process_id(), request->status.id, 0) != -ESRCH)
            cs_os_wait(&request->phase, ASKED, 5);
    }
}

size_t cs_os_list_threads(bool stop) {
    enum { ROUNDS = 4 };
    struct listing listing = {cs_interrupted && !stop ? 0 : cs_os_thread_id(), cs_private_signal(),
                              0};
    uint64_t deadline = cs_os_monotonic_ms() + PATIENCE_MS;
    request_count = 0;
    stopping = stop;
    /* Until all threads have stopped they may start more, and a thread that ends can cut the
     * listing of the folder short. So it is listed until nothing new turns up. */
    for (int round = 0; round < (stop ? ROUNDS : 2); round++) {
        listing.already_listed = request_count;
        cs_os_list_folder("/proc/self/task", list_thread, &listing);
        if (request_count == listing.already_listed) break;
        await_answers(listing.already_listed, deadline + request_count);
    }
    return request_count;
}

/* Returns whether the thread is waiting in our handler; if not, it will not start to. */
static bool close_request(struct request *request) {
    uint32_t asked = ASKED;
    if (atomic_compare_exchange_strong(&request->phase, &asked, IDLE)) return false;
    for (int tries = 0; request->phase == ANSWERING && tries < PATIENCE_MS; tries++)
        cs_os_wait(&request->phase, ANSWERING, 1);
    return request->phase == ANSWERED;
}

static void read_answer(struct request *request, struct cs_thread_view *view,
                        void (*read)(const struct cs_thread_view *)) {
    cs_describe_thread(&request->status, view);
    view->registers = *request->registers;
    read(view);
    /* It was halted in the call that it was listed in, and so were all others that this is true of.
     */
    view->is_asleep = stopping && view->registers.value[CS_REGISTER_SP] == request->status.sp;
    if (stopping) return;
    request->phase = IDLE;
    cs_os_wake(&request->phase);
}

/* Reads a blocked thread with no signal. If it is blocked at the same place afterwards, its stack
 * is taken to have held still. */
static bool read_while_blocked(struct cs_thread_status *status, struct cs_thread_view *view,
                               void (*read)(const struct cs_thread_view *)) {
    struct cs_thread_status after;
    bool traces = !status->sp && status->state == 'S' && cs_lacks_syscall_files();
    if (traces) cs_trace_thread(status);
    if (!status->sp) return false;
    cs_describe_thread(status, view);
    read(view);
    if (!cs_read_thread_status(status->id, &after)) return false;
    if (traces) cs_trace_thread(&after);
    return after.sp == status->sp && after.pc == status->pc;
}

/* The kernel builds the ID of a thread's CPU clock from the thread's ID and these low bits. */
enum { THREAD_CPU_CLOCK = 6, CLOCK_ID_SHIFT = 3 };

static bool catch_running(struct request *request) {
    uint32_t id = request->status.id;
    int number = cs_private_signal();
    if (!can_take(&request->status, number)) return false;
    request->phase = ASKED;
    int timer = cs_timer_start((clockid_t)(~id << CLOCK_ID_SHIFT | THREAD_CPU_CLOCK), id, number,
                               request, 1);
    cs_os_wait(&request->phase, ASKED, 12); /* a tick of the slowest kernel clock */
    cs_timer_stop(timer);
    return close_request(request);
}

void cs_view_interrupted(const struct cs_interrupted *interrupted, struct cs_thread_view *view) {
    bool is_in_call = interrupted->syscall >= 0;
    struct cs_thread_status status = {
        .id = cs_os_thread_id(), .state = is_in_call ? 'S' : 0, .syscall = interrupted->syscall};
    if (interrupted->was_running) status.state = 'R';
    CS_SYSCALL(prctl, PR_GET_NAME, status.name);
    memcpy(status.arguments, interrupted->arguments, sizeof status.arguments);
    cs_describe_thread(&status, view);
    view->registers = interrupted->registers;
    view->is_asleep = is_in_call; /* none of the program's code runs on it meanwhile */
}

bool cs_os_view_thread(size_t index, struct cs_thread_view *view,
                       void (*read)(const struct cs_thread_view *)) {
    struct request *request = request_at(index);
    if (cs_interrupted && request->status.id == cs_os_thread_id()) {
        cs_view_interrupted(cs_interrupted, view);
        read(view);
        return true;
    }
    uint64_t deadline = cs_os_monotonic_ms() + (stopping ? 0 : PATIENCE_MS);
    bool answered = close_request(request);
    while (!answered) {
        if (!cs_read_thread_status(request->status.id, &request->status)) return false;
        if (read_while_blocked(&request->status, view, read)) {
            view->is_asleep = stopping || cs_times_blocked(view->id) == request->times_blocked;
            return true;
        }
        if (cs_os_monotonic_ms() >= deadline) {
            cs_describe_thread(&request->status, view);
            view->registers.known = 0;
            read(view);
            return true;
        }
        answered = !request->status.sp && catch_running(request);
    }
    read_answer(request, view, read);
    return true;
}

void cs_os_release_threads(void) {
    for (size_t i = 0; i < request_count; i++) {
        struct request *request = request_at(i);
        if (!close_request(request)) continue;
        request->phase = IDLE;
        cs_os_wake(&request->phase);
    }
}

void cs_os_view_this_thread(struct cs_thread_view *view) {
    *view = (struct cs_thread_view){.id = cs_os_thread_id()};
    CS_SYSCALL(prctl, PR_GET_NAME, view->name);
}

uint32_t cs_os_thread_id_of(uintptr_t handle) {
    enum { LARGEST_DESCRIPTOR = 1024 };
    clockid_t clock;
    if (!handle || !cs_readable(handle) || !cs_readable(handle + LARGEST_DESCRIPTOR) ||
        pthread_getcpuclockid((pthread_t)handle, &clock) != 0)
        return 0;
    return ~(uint32_t)clock >> CLOCK_ID_SHIFT;
}
