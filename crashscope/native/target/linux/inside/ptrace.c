/* Reading a blocked thread as a debugger would, where /proc has no `syscall` file, as under gVisor.
 *
 * A signal would make calls such as poll() and nanosleep() fail, but after a debugger's stop they
 * go on. No thread may trace its own process, so a child does it, which shares our memory. It sends
 * no SIGCHLD, and the program's wait() does not see it. */
#include "target/linux/thread_status.h"

#ifdef __x86_64__
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "os/linux/kernel.h"
#include "os/os.h"

static void read_registers(struct cs_thread_status *status) {
    enum { RESTART_UNLESS_HANDLED = 514 }; /* the kernel's ERESTARTNOHAND */
    struct user_regs_struct registers;
    if (CS_SYSCALL(ptrace, PTRACE_GETREGS, status->id, 0, &registers) < 0 ||
        (long)registers.orig_rax < 0)
        return;
    status->syscall = (long)registers.orig_rax;
    status->arguments[0] = registers.rdi;
    status->arguments[1] = registers.rsi;
    status->arguments[2] = registers.rdx;
    status->arguments[3] = registers.r10;
    status->sp = registers.rsp;
    status->pc = registers.rip;
    /* A few calls, such as epoll_wait(), fail even for a stop. The kernel is told to make such a
     * call again, unless it is close(). */
    if ((long)registers.rax != -EINTR || status->syscall == SYS_close) return;
    registers.rax = (unsigned long)-RESTART_UNLESS_HANDLED;
    CS_SYSCALL(ptrace, PTRACE_SETREGS, status->id, 0, &registers);
}

static int trace(void *argument) {
    enum { PATIENCE_MS = 250 };
    struct cs_thread_status *status = argument;
    int report = 0;
    if (CS_SYSCALL(ptrace, PTRACE_SEIZE, status->id, 0, 0) < 0) return 0;
    CS_SYSCALL(ptrace, PTRACE_INTERRUPT, status->id, 0, 0);
    for (uint64_t deadline = cs_os_monotonic_ms() + PATIENCE_MS;
         CS_SYSCALL(wait4, status->id, &report, __WALL | WNOHANG, 0) == 0; cs_os_sleep_us(50))
        if (cs_os_monotonic_ms() > deadline) return 0; /* our end lets the thread go */
    /* If it stopped for a signal of its own instead, it must still get that. */
    bool is_our_stop = report >> 16;
    if (is_our_stop) read_registers(status);
    CS_SYSCALL(ptrace, PTRACE_DETACH, status->id, 0, is_our_stop ? 0 : WSTOPSIG(report));
    return 0;
}

void cs_trace_thread(struct cs_thread_status *status) {
    _Alignas(16) char stack[8 << 10];
    /* A process may not trace its parent unless the parent says so. This covers its descendants. */
    enum { SET_PTRACER = 0x59616d61 };
    uint64_t all = UINT64_MAX, mask;
    int saved = errno;
    CS_SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    CS_SYSCALL(prctl, SET_PTRACER, cs_os_process_id());
    int child = clone(trace, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, status);
    if (child > 0) CS_SYSCALL(wait4, child, 0, __WALL, 0);
    CS_SYSCALL(prctl, SET_PTRACER, 0);
    CS_SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
    errno = saved;
}
#else
/* Other CPUs do not show in their registers whether a thread is in a system call. */
void cs_trace_thread(struct cs_thread_status *status) { (void)status; }
#endif
