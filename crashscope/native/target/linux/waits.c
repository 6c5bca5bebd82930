/* What a blocked thread waits for. */
#include "os/linux/kernel.h"
#include "target/linux/libc.h"
#include "target/linux/thread_status.h"

static const char *syscall_name(long number) {
#define CALL(name) {SYS_##name, #name}
    static const struct {
        long number;
        const char *name;
    } calls[] = {CALL(futex),           CALL(read),
                 CALL(readv),           CALL(write),
                 CALL(writev),          CALL(openat),
                 CALL(ioctl),           CALL(flock),
                 CALL(fcntl),           CALL(fsync),
                 CALL(ppoll),           CALL(pselect6),
                 CALL(epoll_pwait),     CALL(nanosleep),
                 CALL(clock_nanosleep), CALL(wait4),
                 CALL(waitid),          CALL(accept4),
                 CALL(connect),         CALL(recvfrom),
                 CALL(recvmsg),         CALL(sendto),
                 CALL(sendmsg),         CALL(rt_sigsuspend),
                 CALL(rt_sigtimedwait), CS_MORE_BLOCKING_CALLS};
    for (size_t i = 0; i < CS_COUNT(calls); i++)
        if (calls[i].number == number) return calls[i].name;
    return NULL;
}

static uint32_t mutex_owner(const struct cs_thread_status *status) {
    if (status->syscall != SYS_futex ||
        (status->arguments[1] | CS_FUTEX_PRIVATE) != (CS_FUTEX_WAIT | CS_FUTEX_PRIVATE))
        return 0;
    uint32_t owner = cs_libc_mutex_owner(status->arguments[0]);
    return cs_thread_exists(owner) ? owner : 0;
}

void cs_describe_thread(const struct cs_thread_status *status, struct cs_thread_view *view) {
    *view = (struct cs_thread_view){.id = status->id,
                                    .state = status->state,
                                    .syscall = syscall_name(status->syscall),
                                    .waits_for = mutex_owner(status)};
    memcpy(view->name, status->name, sizeof view->name);
    view->registers.pc = status->pc;
    view->registers.value[CS_REGISTER_SP] = status->sp;
    view->registers.known = 1ULL << CS_REGISTER_SP;
}
