/* The calls that hand the kernel a buffer. They are hooked only once blocks are checked. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "entry/linux/hooks/hooks.h"
#include "entry/system.h"
#include "heap/check/buffers.h"
#include "target/memory.h"

/* Every one of these takes at most seven words, and ignores the rest. */
#define WORDS                                                                                      \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g

/* `hook` must be pasted together at once, since some of the names are macros. */
#define HOOK(hook, symbol, access, before, after)                                                  \
    CS_CHECK_HOOK(intptr_t, hook, symbol, WORDS) {                                                 \
        const struct cs_buffer_call *call = &(struct cs_buffer_call){symbol, access, CS_CALLER()}; \
        before;                                                                                    \
        intptr_t done = hook##_real(a, b, c, d, e, f, g);                                          \
        after;                                                                                     \
        return done;                                                                               \
    }

static size_t transferred(intptr_t done, size_t size) {
    return done > 0 ? CS_MIN((size_t)done, size) : 0;
}

#define FILLS(name, start, size)                                                                   \
    HOOK(hook_##name, #name, "write", cs_check_buffer(call, start, size), )
#define SENDS(name)                                                                                \
    HOOK(hook_##name, #name, "read", cs_check_buffer(call, b, c),                                  \
         cs_check_sent(call, b, transferred(done, c)))

FILLS(read, b, c)
FILLS(__read_chk, b, c)
FILLS(pread, b, c)
FILLS(pread64, b, c)
FILLS(__pread_chk, b, c)
FILLS(__pread64_chk, b, c)
FILLS(recv, b, c)
FILLS(__recv_chk, b, c)
FILLS(recvfrom, b, c)
FILLS(__recvfrom_chk, b, c)
FILLS(readlink, b, c)
FILLS(__readlink_chk, b, c)
FILLS(readlinkat, c, d)
FILLS(__readlinkat_chk, c, d)
FILLS(getcwd, a, b)
FILLS(__getcwd_chk, a, b)
FILLS(getrandom, a, b)
FILLS(getentropy, a, b)
FILLS(getdents64, b, c)
FILLS(poll, a, b * sizeof(struct pollfd))
FILLS(__poll_chk, a, b * sizeof(struct pollfd))
FILLS(ppoll, a, b * sizeof(struct pollfd))
FILLS(epoll_wait, b, (size_t)CS_MAX((int)c, 0) * sizeof(struct epoll_event))
FILLS(epoll_pwait, b, (size_t)CS_MAX((int)c, 0) * sizeof(struct epoll_event))
SENDS(write)
SENDS(pwrite)
SENDS(pwrite64)
SENDS(send)
SENDS(sendto)

/* Before the call, `sent` is -1. */
static void check_vector(const struct cs_buffer_call *call, uintptr_t vector, uintptr_t count,
                         intptr_t sent) {
    if ((unsigned)count > IOV_MAX) return;
    size_t size = (unsigned)count * sizeof(struct iovec);
    if (sent < 0)
        cs_check_buffer(&(struct cs_buffer_call){call->function, "read", call->caller}, vector,
                        size);
    for (uintptr_t at = vector; sent && at < vector + size; at += sizeof(struct iovec)) {
        uintptr_t start = cs_peek(at), length = cs_peek(at + offsetof(struct iovec, iov_len));
        if (sent < 0) cs_check_buffer(call, start, length);
        cs_check_sent(call, start, transferred(sent, length));
        sent -= (intptr_t)transferred(sent, length);
    }
}

static void check_message(const struct cs_buffer_call *call, uintptr_t message, intptr_t sent) {
    if (sent < 0) cs_check_buffer(call, message, sizeof(struct msghdr));
    check_vector(call, cs_peek(message + offsetof(struct msghdr, msg_iov)),
                 cs_peek(message + offsetof(struct msghdr, msg_iovlen)), sent);
}

#define SCATTERS(name) HOOK(hook_##name, #name, "write", check_vector(call, b, c, -1), )
#define GATHERS(name)                                                                              \
    HOOK(hook_##name, #name, "read", check_vector(call, b, c, -1),                                 \
         check_vector(call, b, c, CS_MAX(done, 0)))

SCATTERS(readv)
SCATTERS(preadv)
SCATTERS(preadv64)
SCATTERS(preadv2)
SCATTERS(preadv64v2)
GATHERS(writev)
GATHERS(pwritev)
GATHERS(pwritev64)
GATHERS(pwritev2)
GATHERS(pwritev64v2)
HOOK(hook_recvmsg, "recvmsg", "write", check_message(call, b, -1), )
HOOK(hook_sendmsg, "sendmsg", "read", check_message(call, b, -1),
     check_message(call, b, CS_MAX(done, 0)))

/* A stream passes a large buffer straight on, from inside the C library. It is no fault to ask one
 * for more than it has, so its buffer is judged only once the kernel has refused it. */
#define READS_STREAM(name, size, count)                                                            \
    HOOK(hook_##name, #name, "write", ,                                                            \
         if ((size_t)done < (count) && errno == EFAULT)                                            \
             cs_check_buffer(call, a, (size) * (count)))
#define WRITES_STREAM(name)                                                                        \
    HOOK(hook_##name, #name, "read", cs_check_buffer(call, a, b *c),                               \
         cs_check_sent(call, a, b *(size_t)done))

READS_STREAM(fread, b, c)
READS_STREAM(fread_unlocked, b, c)
READS_STREAM(__fread_chk, c, d)
READS_STREAM(__fread_unlocked_chk, c, d)
WRITES_STREAM(fwrite)
WRITES_STREAM(fwrite_unlocked)

/* These take paths or structures. `count` is how many of their arguments to look at. */
#define MAY_FAIL(name, count)                                                                      \
    HOOK(hook_##name, #name, NULL, ,                                                               \
         if ((int)done == -1 && errno == EFAULT)                                                   \
             cs_check_failed_call(call, (uintptr_t[]){a, b, c, d}, count))

MAY_FAIL(stat, 2)
MAY_FAIL(stat64, 2)
MAY_FAIL(lstat, 2)
MAY_FAIL(lstat64, 2)
MAY_FAIL(fstat, 2)
MAY_FAIL(fstat64, 2)
MAY_FAIL(fstatat, 3)
MAY_FAIL(fstatat64, 3)
MAY_FAIL(access, 1)
MAY_FAIL(unlink, 1)
MAY_FAIL(unlinkat, 2)
MAY_FAIL(remove, 1)
MAY_FAIL(rename, 2)
MAY_FAIL(mkdir, 1)
MAY_FAIL(rmdir, 1)
MAY_FAIL(chdir, 1)
MAY_FAIL(chmod, 1)
MAY_FAIL(link, 2)
MAY_FAIL(symlink, 2)
MAY_FAIL(ioctl, 3)
MAY_FAIL(bind, 2)
MAY_FAIL(connect, 2)
MAY_FAIL(setsockopt, 4)
MAY_FAIL(getsockopt, 4)
MAY_FAIL(select, 4)
MAY_FAIL(epoll_ctl, 4)
MAY_FAIL(nanosleep, 2)

void cs_os_hook_for_checking(void) { cs_hooks_redirect(CS_HOOKS_CHECKS, true); }
