/* The library's own threads. */
#include "state/linux/services.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "os/fork.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/linux/own_signals.h"
#include "state/thread.h"

/* A pause takes a service through these in order, and then back to the first. */
enum phase { RUNNING, ASKED_TO_PAUSE, PAUSING, PAUSED };

static struct service {
    void (*_Atomic function)(void);
    const char *name;
    _Atomic uint32_t id, last_id; /* the second stays when the thread ends */
    _Atomic enum phase phase;
    _Atomic uint32_t *_Atomic wake_word;
} services[4];

static CS_THREAD_LOCAL struct service *this_service;

/* A child of vfork() sees our memory, but has none of the threads. */
static _Atomic uint32_t owning_process;
static atomic_bool has_seccomp_filter, were_lost, were_wanted;

/* When the main thread ends by itself, the last thread to end runs the exit handlers. */
static void (*main_thread_exit_handler)(void);

static bool move(struct service *service, enum phase from, enum phase to) {
    return atomic_compare_exchange_strong(&service->phase, &from, to);
}

static void *run_service(void *argument) {
    struct service *service = this_service = argument;
    service->id = service->last_id = cs_os_thread_id();
    cs_os_wake(&service->id);
    CS_SYSCALL(prctl, PR_SET_NAME, service->name);
    cs_activity_begin(CS_IN_LIBRARY);
    cs_blocked_faults = CS_FAULT_SIGNALS; /* so that a sent one is passed to another thread */
    service->function();
    service->id = 0;
    if (!move(service, PAUSING, PAUSED)) service->function = NULL;
    return NULL;
}

/* Not by pthread_detach(), whose stand-in in a sanitizer would not know the thread. */
static bool start_detached(struct service *service) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    return cs_unhooked.pthread_create(&thread, &attributes, run_service, service) == 0;
}

/* What the C library allocates for the thread is not the program's. */
static bool launch(struct service *service) {
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    int saved = errno;
    service->last_id = 0;
    /* The C library's own signals must get through, or setuid() would wait for ever. */
    sigset_t every;
    sigfillset(&every);
    uint64_t mask = cs_change_kernel_mask(SIG_SETMASK, cs_signal_bits(&every) & ~CS_FAULT_SIGNALS);
    bool started = start_detached(service);
    cs_change_kernel_mask(SIG_SETMASK, mask);
    /* Until it has given its ID, a dump would take it for one of the program's. */
    while (started && !service->last_id) cs_os_wait(&service->id, 0, 1);
    cs_activity_end(before);
    errno = saved;
    return started;
}

bool cs_os_start_service(void (*function)(void), const char *name) {
    struct service *service, *end = services + CS_COUNT(services);
    if (has_seccomp_filter && !owning_process) { /* a child has inherited the filter */
        were_lost = true;
        return false;
    }
    were_wanted = true;
    owning_process = cs_os_process_id();
    for (service = services; service < end; service++)
        if (service->function == function && move(service, PAUSED, RUNNING))
            service->function = NULL; /* the new one takes its place */
    for (service = services; service < end; service++) {
        void (*none)(void) = NULL;
        if (!atomic_compare_exchange_strong(&service->function, &none, function)) continue;
        service->name = name;
        service->phase = RUNNING;
        if (launch(service)) return true;
        service->function = NULL;
        break;
    }
    return false;
}

static unsigned running_services(void) {
    unsigned count = 0;
    for (size_t i = 0; i < CS_COUNT(services); i++) count += services[i].id != 0;
    return count;
}

/* Whether the program has just one thread. A main thread that has ended still counts. */
static bool has_one_thread(bool *main_has_ended) {
    enum { STATE_FIELD = 3, THREADS_FIELD = 20 };
    char stat[1024];
    cs_read_proc(cs_os_process_id(), "stat", stat, sizeof stat);
    const char *threads = cs_stat_field(stat, THREADS_FIELD);
    *main_has_ended = *cs_stat_field(stat, STATE_FIELD) == 'Z';
    return cs_parse_number(&threads, 10) <= 1 + running_services();
}

bool cs_only_other_threads_are_ours(void) {
    return running_services() && has_one_thread(&(bool){0});
}

/* A service must then end too, or it would keep the process alive. */
static bool program_threads_ended(void) {
    bool main_has_ended;
    return has_one_thread(&main_has_ended) && main_has_ended;
}

bool cs_os_service_goes_on(_Atomic uint32_t *wake_word) {
    this_service->wake_word = wake_word;
    return !move(this_service, ASKED_TO_PAUSE, PAUSING) && !program_threads_ended();
}

static bool has_thread(const struct service *service) {
    return service->last_id && CS_SYSCALL(tgkill, owning_process, service->last_id, 0) == 0;
}

/* The wait has a limit, because the caller may be a signal handler that interrupted the holder of a
 * lock which the service needs. */
static void pause_service(struct service *service) {
    enum { PATIENCE_MS = 5000, POLL_US = 20 };
    uint64_t deadline = cs_os_monotonic_ms() + PATIENCE_MS;
    if (service->function) move(service, RUNNING, ASKED_TO_PAUSE);
    /* Another of the program's threads may resume it meanwhile. */
    while (has_thread(service) && (!service->function || service->phase != RUNNING) &&
           cs_os_monotonic_ms() < deadline) {
        if (service->wake_word) cs_os_wake(service->wake_word);
        cs_os_sleep_us(POLL_US);
    }
    move(service, ASKED_TO_PAUSE, RUNNING);
    if (!service->function) service->last_id = 0;
}

static bool has_services(void) { return owning_process && owning_process == cs_os_process_id(); }

void cs_pause_services(void) {
    if (!has_services()) return;
    for (size_t i = 0; i < CS_COUNT(services); i++) pause_service(&services[i]);
    /* The kernel drops a thread's ID a moment before it takes the thread off the process's list.
     * It does both under the lock of the signal handlers, for which this call waits. */
    uint64_t pending;
    if (!has_seccomp_filter) CS_SYSCALL(rt_sigpending, &pending, sizeof pending);
}

/* The kernel refuses a thread after unshare(CLONE_NEWPID), or at the new user's limit. */
void cs_resume_services(void) {
    for (struct service *service = services; service < services + CS_COUNT(services); service++) {
        if (service->phase != PAUSED) continue;
        if (has_seccomp_filter) {
            were_lost = true;
        } else if (has_services() && move(service, PAUSED, RUNNING) && !launch(service)) {
            service->phase = PAUSED;
            were_lost = true;
        }
    }
}

void cs_services_note_filter(void) { has_seccomp_filter = true; }
bool cs_services_were_wanted(void) { return were_wanted; }
bool cs_os_has_own_filter(void) { return has_seccomp_filter; }
bool cs_os_services_were_lost(void) { return were_lost; }

bool cs_is_service_thread(uint32_t id) {
    for (size_t i = 0; i < CS_COUNT(services); i++)
        if (services[i].id == id) return true;
    return false;
}

static void forget_services(void) {
    memset(services, 0, sizeof services);
    owning_process = 0;
    were_lost = false;
    main_thread_exit_handler = NULL;
}
CS_AFTER_FORK(forget_services);

static void main_thread_ends(void *unused) {
    (void)unused;
    main_thread_exit_handler();
}

void cs_os_prepare_own_descriptors(void (*on_main_thread_exit)(void)) {
    static pthread_key_t key;
    static bool has_key; /* a forked child asks again */
    if (main_thread_exit_handler || cs_os_thread_id() != cs_os_process_id() ||
        (!has_key && pthread_key_create(&key, main_thread_ends) != 0))
        return;
    has_key = true;
    if (pthread_setspecific(key, "set") == 0) main_thread_exit_handler = on_main_thread_exit;
}

void cs_os_use_own_descriptors(void) {
    enum { CLOSE_RANGE = 436, UNSHARE = 2 }; /* since Linux 5.9, on every CPU */
    if (main_thread_exit_handler) cs_syscall(CLOSE_RANGE, 0, (long)UINT32_MAX, UNSHARE, 0, 0, 0);
}
