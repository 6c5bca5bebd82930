#include "os/journal.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "os/linux/kernel.h"

/* Other users can see the socket's name, so it has only this much of the journal's. */
enum { PUBLIC_DIGITS = 16 };

cs_file cs_os_connect_to_journal(const char *name) {
    if (strlen(name) < PUBLIC_DIGITS) return CS_FILE_FAILED;
    /* The leading NUL puts the address in the abstract namespace. */
    static const char prefix[] = "\0crashscope-";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, prefix, sizeof prefix - 1);
    memcpy(address.sun_path + sizeof prefix - 1, name, PUBLIC_DIGITS);
    size_t size = offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + PUBLIC_DIGITS;

    long sender = CS_SYSCALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0) return CS_FILE_FAILED;
    if (CS_SYSCALL(connect, sender, &address, size) == 0) return sender;
    CS_SYSCALL(close, sender);
    return CS_FILE_FAILED;
}

/* The socket's queue may hold as few as ten entries, and many workers may end together. */
static bool send_patiently(cs_file connection, const struct msghdr *message) {
    enum { PATIENCE_MS = 3000, NANOSECONDS_A_TRY = 100000000 };
    long result;
    for (uint64_t deadline = cs_os_monotonic_ms() + PATIENCE_MS;
         (result = CS_SYSCALL(sendmsg, connection, message, MSG_NOSIGNAL)) == -EAGAIN &&
         cs_os_monotonic_ms() < deadline;) {
        struct pollfd room = {(int)connection, POLLOUT, 0};
        struct cs_timespec patience = {0, NANOSECONDS_A_TRY};
        CS_SYSCALL(ppoll, &room, 1, &patience);
    }
    return result >= 0;
}

bool cs_os_send_to_journal(cs_file connection, const char *name, const char *entry,
                           cs_file attached) {
    struct iovec parts[] = {{(void *)name, strlen(name) + 1}, {(void *)entry, strlen(entry) + 1}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = CS_COUNT(parts)};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    if (attached >= 0) {
        struct cmsghdr *header = (struct cmsghdr *)control;
        header->cmsg_len = CMSG_LEN(sizeof(int));
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        *(int *)CMSG_DATA(header) = (int)attached;
        message.msg_control = control;
        message.msg_controllen = sizeof control;
    }
    return send_patiently(connection, &message);
}

bool cs_os_shares_error_with(uint32_t process) {
    CS_TEXT(path, 40);
    CS_TEXT_ADD(&path, "/proc/");
    cs_text_add_decimal(&path, process);
    CS_TEXT_ADD(&path, "/fd/2");
    int saved = errno;
    struct stat own, other;
    bool same = fstat(STDERR_FILENO, &own) == 0 && stat(path.data, &other) == 0 &&
                own.st_dev == other.st_dev && own.st_ino == other.st_ino;
    errno = saved;
    return same;
}

cs_file cs_os_create_in_memory(void) {
    enum { CLOSE_ON_EXEC = 1 };
    long file = CS_SYSCALL(memfd_create, "crashscope-dump", CLOSE_ON_EXEC);
    return file < 0 ? CS_FILE_FAILED : file;
}
