/* The calls that would fail, or do less than they should, if our threads ran beside the program's.
 *
 * The kernel refuses a new user or mount namespace to a process with several threads. Credentials
 * belong to each thread: the C library repeats setuid() and its kin in all of them, and aborts if
 * the results differ, as they do once the program has changed the capabilities of its own. */
#include <sys/prctl.h>

#include "entry/linux/hooks/hooks.h"
#include "heap/model/features.h"
#include "os/linux/kernel.h"
#include "state/linux/services.h"

#define WITHOUT_SERVICES(call)                                                                     \
    ({                                                                                             \
        cs_pause_services();                                                                       \
        __typeof__(call) result = (call);                                                          \
        cs_resume_services();                                                                      \
        result;                                                                                    \
    })

/* Each takes at most three words, and ignores the rest. */
#define HOOK_ALONE(name)                                                                           \
    CS_HOOK_NAMED(CS_HOOKS_PROCESS, int, name##_call, #name, long a, long b, long c) {             \
        return WITHOUT_SERVICES(CS_REAL(name##_call)(a, b, c));                                    \
    }

HOOK_ALONE(setuid)
HOOK_ALONE(seteuid)
HOOK_ALONE(setreuid)
HOOK_ALONE(setresuid)
HOOK_ALONE(setgid)
HOOK_ALONE(setegid)
HOOK_ALONE(setregid)
HOOK_ALONE(setresgid)
HOOK_ALONE(setgroups)
HOOK_ALONE(initgroups)
HOOK_ALONE(capset)
HOOK_ALONE(unshare)
HOOK_ALONE(setns)

/* Sampling maps memory and opens files, for which the filter may kill the program. */
static void note_filter(void) {
    cs_services_note_filter();
    cs_heap.features &= ~(unsigned)CS_SAMPLES;
}

CS_HOOK_NAMED(CS_HOOKS_PROCESS, int, prctl_call, "prctl", long option, long a, long b, long c,
              long d) {
    int result = CS_REAL(prctl_call)(option, a, b, c, d);
    if ((int)option == PR_SET_SECCOMP && result == 0) note_filter();
    return result;
}

extern long (*cs_real_syscall_call)(long number, long a, long b, long c, long d, long e, long f);

/* A filter for all threads would also judge the system calls of ours, and may kill the process for
 * one of them. libseccomp probes for features with calls that fail, which change nothing. */
static CS_NOINLINE long set_seccomp(long operation, long flags, long filter) {
    enum { SET_MODE_FILTER = 1, ALL_THREADS = 1 }; /* from <linux/seccomp.h>, which musl may lack */
    bool reaches_ours = (int)operation == SET_MODE_FILTER && flags & ALL_THREADS && filter;
    if (reaches_ours) cs_pause_services();
    long result = CS_REAL(syscall_call)(SYS_seccomp, operation, flags, filter, 0, 0, 0);
    if ((int)operation <= SET_MODE_FILTER && result >= 0) note_filter();
    if (reaches_ours) cs_resume_services();
    return result;
}

static CS_NOINLINE long call_alone(long number, long a, long b) {
    return WITHOUT_SERVICES(CS_REAL(syscall_call)(number, a, b, 0, 0, 0, 0));
}

/* libseccomp and libcap come this way. Any other call is a tail call, and leaves no frame. */
CS_HOOK_NAMED(CS_HOOKS_PROCESS, long, syscall_call, "syscall", long number, long a, long b, long c,
              long d, long e, long f) {
    if (number == SYS_seccomp) return set_seccomp(a, b, c);
    if (number == SYS_unshare || number == SYS_setns || number == SYS_capset)
        return call_alone(number, a, b);
    return CS_REAL(syscall_call)(number, a, b, c, d, e, f);
}
