/* Identity, time and memory. */
#include "os/fork.h"
#include "os/os.h"
#include "os/windows/system.h"

enum { TICKS_A_MICROSECOND = 10, TICKS_A_MILLISECOND = 10000 };

uint32_t cs_os_process_id(void) { return GetCurrentProcessId(); }
uint32_t cs_os_thread_id(void) { return GetCurrentThreadId(); }
uint64_t cs_os_monotonic_ms(void) { return GetTickCount64(); }
uint64_t cs_os_monotonic_us(void) { return cs_os_monotonic_ms() * 1000; }

bool cs_os_just_forked(void) { return false; }

void cs_os_exit_now(int status) { TerminateProcess(GetCurrentProcess(), (UINT)status); }
void cs_os_signal_thread(uint32_t thread, int number) { (void)thread, (void)number; }

uint32_t cs_os_parent_id(void) {
    PROCESS_BASIC_INFORMATION facts = {0};
    NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &facts, sizeof facts,
                              NULL);
    return (uint32_t)facts.InheritedFromUniqueProcessId;
}

int64_t cs_os_unix_time(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return cs_to_unix_time((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime);
}

/* A negative time is one from now. */
void cs_os_sleep_us(unsigned microseconds) {
    NtDelayExecution(false,
                     &(LARGE_INTEGER){.QuadPart = -(int64_t)microseconds * TICKS_A_MICROSECOND});
}

void cs_os_wait(_Atomic uint32_t *word, uint32_t expected, unsigned milliseconds) {
    RtlWaitOnAddress((void *)word, &expected, sizeof expected,
                     &(LARGE_INTEGER){.QuadPart = -(int64_t)milliseconds * TICKS_A_MILLISECOND});
}

void cs_os_wake(_Atomic uint32_t *word) { RtlWakeAddressAll((void *)word); }

void *cs_os_map(size_t size) {
    DWORD error = *cs_last_error();
    void *memory = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    *cs_last_error() = error;
    return memory;
}

/* The system pages out what is not used. */
void cs_os_discard(void *memory, size_t size) { (void)memory, (void)size; }

void cs_os_unmap(void *memory, size_t size) {
    (void)size;
    VirtualFree(memory, 0, MEM_RELEASE);
}
