/* What a blocked thread waits for. */
#include "os/linux/kernel.h"
#include "target/linux/libc.h"
#include "target/linux/thread_status.h"
#include "target/memory.h"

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

/* The address that the thread sleeps on, or 0. */
static uintptr_t futex_of(const struct cs_thread_status *status) {
    enum { COMMAND_BITS = 127, WAIT_BITSET = 9, REAL_TIME = 256 };
    uintptr_t command = status->arguments[1] & COMMAND_BITS;
    /* After a stop, a wait with a timeout goes on as restart_syscall, with the same arguments. */
    bool is_resumed =
        status->syscall == SYS_restart_syscall && status->arguments[3] &&
        (status->arguments[1] & ~(uintptr_t)REAL_TIME) == (CS_FUTEX_PRIVATE | WAIT_BITSET);
    bool waits = (status->syscall == SYS_futex || is_resumed) &&
                 (command == CS_FUTEX_WAIT || command == WAIT_BITSET);
    return waits ? status->arguments[0] : 0;
}

/* glibc's pthread_join() sleeps on a word of the thread's descriptor: its ID, or since 2.43 a later
 * field. The ID is known by following the links of the list of threads, which come before it. */
static uint32_t joined_thread(const struct cs_thread_status *status) {
    enum { REACH = 1024 };
    uintptr_t futex = futex_of(status) & -CS_WORD;
    if (futex <= REACH || status->arguments[1] & CS_FUTEX_PRIVATE) return 0;
    for (uintptr_t at = futex; at > futex - REACH; at -= CS_WORD) {
        uintptr_t links = at - 2 * CS_WORD, next = cs_peek(links);
        uint32_t id = cs_peek32(at);
        if (next && cs_peek(next + CS_WORD) == links && id && cs_thread_exists(id)) return id;
    }
    return 0;
}

/* Both kinds of call take their timeout as the fourth argument. */
static enum cs_waker waker_of(const struct cs_thread_status *status) {
    const char *call = syscall_name(status->syscall);
    uintptr_t timeout = status->arguments[3];
    if (call && cs_starts_with(call, "epoll"))
        return (int32_t)timeout < 0 ? CS_WAKER_OUTSIDE : CS_WAKER_TIMEOUT;
    if (!futex_of(status)) return CS_WAKER_UNKNOWN;
    if (timeout) return CS_WAKER_TIMEOUT;
    return status->arguments[1] & CS_FUTEX_PRIVATE || joined_thread(status) ? CS_WAKER_THREAD
                                                                            : CS_WAKER_OUTSIDE;
}

void cs_describe_thread(const struct cs_thread_status *status, struct cs_thread_view *view) {
    *view = (struct cs_thread_view){
        .id = status->id,
        .state = status->state,
        .syscall = syscall_name(futex_of(status) ? SYS_futex : status->syscall),
        .waits_for = mutex_owner(status),
        .joins = joined_thread(status),
        .futex = futex_of(status),
        .waker = waker_of(status)};
    memcpy(view->name, status->name, sizeof view->name);
    view->registers.pc = status->pc;
    view->registers.value[CS_REGISTER_SP] = status->sp;
    view->registers.known = 1ULL << CS_REGISTER_SP;
}
