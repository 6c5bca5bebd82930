#include "os/linux/signals.h"
#include "os/linux/kernel.h"
#include "os/os.h"

uint64_t cs_change_kernel_mask(int how, uint64_t signals) {
    uint64_t old = 0;
    CS_SYSCALL(rt_sigprocmask, how, &signals, &old, sizeof old);
    return old;
}

bool cs_send_again(const siginfo_t *info) {
    uint32_t process = cs_os_process_id(), thread = cs_os_thread_id();
    return CS_SYSCALL(rt_tgsigqueueinfo, process, thread, info->si_signo, info) == 0 ||
           CS_SYSCALL(tgkill, process, thread, info->si_signo) == 0 ||
           CS_SYSCALL(kill, process, info->si_signo) == 0;
}

/* The kernel's struct sigevent, whose last member the C libraries name differently or hide. */
struct thread_event {
    union sigval value;
    int number, notify, thread;
    char padding[64];
};

int cs_timer_start(clockid_t clock, uint32_t thread, int number, void *mark, int64_t nanoseconds) {
    enum { SECOND = 1000000000 };
    struct thread_event event = {{.sival_ptr = mark}, number, SIGEV_THREAD_ID, (int)thread, {0}};
    struct cs_timespec interval_and_delay[] = {
        {0, 0}, {(long)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)}};
    int timer;
    if (!number || CS_SYSCALL(timer_create, clock, &event, &timer) < 0) return -1;
    CS_SYSCALL(timer_settime, timer, 0, interval_and_delay);
    return timer;
}

void cs_timer_stop(int timer) {
    if (timer >= 0) CS_SYSCALL(timer_delete, timer);
}
