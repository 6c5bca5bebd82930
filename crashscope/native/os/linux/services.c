/* The library's own threads. */
#include <pthread.h>
#include <sys/prctl.h>

#include "base/thread.h"
#include "os/linux/kernel.h"
#include "os/linux/signals.h"
#include "os/os.h"

static struct service {
    void (*_Atomic function)(void);
    const char *name;
    _Atomic uint32_t id;
} services[4];

static void *run_service(void *argument) {
    struct service *service = argument;
    service->id = cs_os_thread_id();
    cs_os_wake(&service->id);
    CS_SYSCALL(prctl, PR_SET_NAME, service->name);
    struct cs_thread *thread = cs_thread_current();
    if (thread) thread->busy = true;
    cs_blocked_faults = CS_FAULT_SIGNALS; /* so that a sent one is passed to another thread */
    service->function();
    service->id = 0;
    service->function = NULL;
    return NULL;
}

/* Not by pthread_detach(), whose stand-in in a sanitizer would not know the thread. */
static bool start_detached(struct service *service) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    return CS_REAL(pthread_create)(&thread, &attributes, run_service, service) == 0;
}

bool cs_os_start_service(void (*function)(void), const char *name) {
    for (struct service *service = services; service < services + CS_COUNT(services); service++) {
        void (*none)(void) = NULL;
        if (!atomic_compare_exchange_strong(&service->function, &none, function)) continue;
        service->name = name;
        /* The C library's own signals must get through, or setuid() would wait for ever. */
        sigset_t every;
        sigfillset(&every);
        uint64_t mask =
            cs_change_real_mask(SIG_SETMASK, cs_signal_bits(&every) & ~CS_FAULT_SIGNALS);
        bool started = start_detached(service);
        cs_change_real_mask(SIG_SETMASK, mask);
        if (!started) {
            service->function = NULL;
            return false;
        }
        /* Until it has given its ID, a dump would take it for one of the program's. */
        while (!service->id && service->function) cs_os_wait(&service->id, 0, 1);
        return true;
    }
    return false;
}

bool cs_is_service_thread(uint32_t id) {
    for (size_t i = 0; i < CS_COUNT(services); i++)
        if (services[i].id == id) return true;
    return false;
}

bool cs_os_program_threads_ended(void) {
    enum { STATE_FIELD = 3, THREADS_FIELD = 20 };
    char stat[1024];
    cs_read_proc(cs_os_process_id(), "stat", stat, sizeof stat);
    const char *threads = cs_stat_field(stat, THREADS_FIELD);
    uint64_t not_the_programs = 1; /* the main thread lingers after it has ended */
    for (size_t i = 0; i < CS_COUNT(services); i++) not_the_programs += services[i].id != 0;
    return *cs_stat_field(stat, STATE_FIELD) == 'Z' &&
           cs_parse_number(&threads, 10) <= not_the_programs;
}

void cs_services_after_fork(void) { memset(services, 0, sizeof services); }
