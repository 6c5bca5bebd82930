#include "os/journal.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/linux/kernel.h"

/* Other users can see the socket's name, so it has only this much of the journal's. */
enum { PUBLIC_DIGITS = 16 };

/* The socket's queue may hold as few as ten entries, and many workers may crash together. */
static void send_patiently(long sender, const struct msghdr *message) {
    enum { MOST_TRIES = 10, NANOSECONDS_A_TRY = 100000000 };
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (CS_SYSCALL(sendmsg, sender, message, MSG_NOSIGNAL) != -EAGAIN) return;
        struct pollfd room = {(int)sender, POLLOUT, 0};
        struct cs_span patience = {0, NANOSECONDS_A_TRY};
        CS_SYSCALL(ppoll, &room, 1, &patience);
    }
}

void cs_os_send_to_journal(const char *name, const char *entry) {
    if (strlen(name) < PUBLIC_DIGITS) return;
    /* The leading NUL puts the address in the abstract namespace. */
    static const char prefix[] = "\0crashscope-";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, prefix, sizeof prefix - 1);
    memcpy(address.sun_path + sizeof prefix - 1, name, PUBLIC_DIGITS);
    size_t size = offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + PUBLIC_DIGITS;

    long sender = CS_SYSCALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0) return;
    struct iovec parts[] = {{(void *)name, strlen(name) + 1}, {(void *)entry, strlen(entry) + 1}};
    if (CS_SYSCALL(connect, sender, &address, size) == 0)
        send_patiently(sender, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2});
    CS_SYSCALL(close, sender);
}
