/* The library's own threads. */
#include "state/services.h"

#include "os/os.h"
#include "os/windows/system.h"
#include "state/thread.h"

static struct service {
    void (*_Atomic function)(void);
    _Atomic uint32_t id;
    uintptr_t stack_bottom, stack_top;
} services[6];

static DWORD WINAPI run_service(void *argument) {
    struct service *service = argument;
    struct cs_thread *thread = cs_thread_current();
    if (thread) thread->busy = true;
    service->stack_bottom = *cs_teb_field(CS_TEB_STACK_BOTTOM);
    service->stack_top = *cs_teb_field(CS_TEB_STACK_TOP);
    service->function();
    service->stack_top = 0;
    service->id = 0;
    service->function = NULL;
    return 0;
}

/* A crash starts one too, so this takes no lock. */
bool cs_os_start_service(void (*function)(void), const char *name) {
    enum { SUSPENDED = 1, WITHOUT_TELLING_LIBRARIES = 2, STACK_SIZE = 256 << 10 };
    (void)name;
    for (struct service *service = services; service < services + CS_COUNT(services); service++) {
        void (*none)(void) = NULL;
        if (!atomic_compare_exchange_strong(&service->function, &none, function)) continue;
        HANDLE thread;
        if (!NT_SUCCESS(NtCreateThreadEx(
                &thread, THREAD_ALL_ACCESS, NULL, GetCurrentProcess(), run_service, service,
                SUSPENDED | WITHOUT_TELLING_LIBRARIES, 0, 0, STACK_SIZE, NULL))) {
            service->function = NULL;
            return false;
        }
        service->id = GetThreadId(thread);
        ResumeThread(thread);
        NtClose(thread);
        return true;
    }
    return false;
}

bool cs_os_service_goes_on(_Atomic uint32_t *wake_word) {
    (void)wake_word;
    return !cs_os_program_threads_ended();
}

/* No call on Windows minds another thread. */
void cs_os_pause_services(void) {}
void cs_os_resume_services(void) {}
bool cs_os_services_were_lost(void) { return false; }

void cs_each_service_stack(void (*visit)(uintptr_t start, uintptr_t end)) {
    for (struct service *service = services; service < services + CS_COUNT(services); service++)
        if (service->stack_top) visit(service->stack_bottom, service->stack_top);
}

bool cs_is_service_thread(uint32_t id) {
    for (size_t i = 0; i < CS_COUNT(services); i++)
        if (services[i].id == id) return true;
    return false;
}
