/* The library's own threads. */
#include "state/services.h"

#include "os/os.h"
#include "os/windows/system.h"
#include "state/thread.h"
#include "state/windows/own_threads.h"

static struct service {
    void (*_Atomic function)(void);
    _Atomic uint32_t id;
    uintptr_t stack_bottom, stack_top;
} services[6];

static DWORD WINAPI run_service(void *argument) {
    struct service *service = argument;
    cs_activity_begin(CS_IN_LIBRARY);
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

struct cs_thread_facts cs_thread_facts_of(HANDLE thread) {
    struct cs_thread_facts facts = {.status = 0};
    NtQueryInformationThread(thread, ThreadBasicInformation, &facts, sizeof facts, NULL);
    return facts;
}

HANDLE cs_open_next_thread(HANDLE previous) {
    enum { ACCESS = THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION };
    for (HANDLE thread = previous, next;; thread = next) {
        NTSTATUS status = NtGetNextThread(GetCurrentProcess(), thread, ACCESS, 0, 0, &next);
        if (thread != previous) NtClose(thread);
        if (!NT_SUCCESS(status)) return NULL;
        struct cs_thread_facts facts = cs_thread_facts_of(next);
        if (facts.status == STILL_ACTIVE && facts.id != cs_os_thread_id() &&
            !cs_is_service_thread((uint32_t)facts.id))
            return next;
    }
}

/* A service must end with the last of the program's threads, or it would keep the process alive. */
bool cs_os_service_goes_on(_Atomic uint32_t *wake_word) {
    (void)wake_word;
    HANDLE thread = cs_open_next_thread(NULL);
    if (thread) NtClose(thread);
    return thread;
}

bool cs_os_has_own_filter(void) { return false; }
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

/* Programs neither close nor count on the numbers of handles that they do not know. */
void cs_os_prepare_own_descriptors(void (*on_main_thread_exit)(void)) { (void)on_main_thread_exit; }
void cs_os_use_own_descriptors(void) {}
