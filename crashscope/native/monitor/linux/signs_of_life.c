#include "monitor/signs_of_life.h"

#include "os/linux/kernel.h"
#include "os/os.h"
#include "target/linux/thread_status.h"

/* A worker gets its work from a socket that it listens to, a pipe, a child, a signal, or a
 * semaphore that it shares with other processes. One that waits for a reply (recvfrom), sleeps, or
 * waits for a lock of its own process is in the middle of a job. */
static bool waits_for_work(const struct cs_thread_status *status) {
    static const char *const calls[] = {"accept",  "epoll", "poll", "ppoll", "select",
                                        "pselect", "read",  "wait", "pause", "rt_sig"};
    if (status->syscall == SYS_futex) return !(status->arguments[1] & CS_FUTEX_PRIVATE);
    struct cs_thread_view view;
    cs_describe_thread(status, &view);
    for (size_t i = 0; view.syscall && i < CS_COUNT(calls); i++)
        if (cs_starts_with(view.syscall, calls[i])) return true;
    return false;
}

bool cs_os_shows_signs_of_life(void) {
    static uint64_t blocked_before;
    struct cs_thread_status status;
    if (!cs_read_thread_status(cs_os_process_id(), &status)) return true;
    uint64_t blocked = cs_times_blocked(status.id);
    bool has_woken = blocked != blocked_before;
    blocked_before = blocked;
    bool is_hidden = status.state == 'S' && !status.sp; /* as after setuid() */
    return has_woken || is_hidden || waits_for_work(&status);
}
