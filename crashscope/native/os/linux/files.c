#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/linux/kernel.h"
#include "os/os.h"

static uint32_t dying_process;

void cs_os_allow_closing_descriptors(void) { dying_process = cs_os_process_id(); }

/* A descriptor kept in reserve would not do: programs close what they do not know, and reuse it. */
static bool make_room_for_descriptor(void) {
    static int victim = STDERR_FILENO;
    if (dying_process != cs_os_process_id()) return false;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
    if (limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &limit) == 0) return true;
    }
    /* Every number is in use by the program, except those that we have freed like this before. */
    if ((rlim_t)++victim >= limit.rlim_cur) return false;
    CS_SYSCALL(close, victim);
    return true;
}

static cs_file open_file(const char *path, int flags) {
    long file;
    do {
        file = CS_SYSCALL(openat, AT_FDCWD, path,
                          flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_LARGEFILE, 0600);
    } while (file == -EINTR ||
             ((file == -EMFILE || file == -ENFILE) && make_room_for_descriptor()));
    if (file >= 0 && file <= STDERR_FILENO) { /* the program closed it, but may still write to it */
        long moved = CS_SYSCALL(fcntl, file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (moved >= 0) {
            CS_SYSCALL(close, file);
            file = moved;
        }
    }
    return file >= 0 ? file : file == -EEXIST ? CS_FILE_EXISTS : CS_FILE_FAILED;
}

cs_file cs_os_create(const char *path) { return open_file(path, O_WRONLY | O_CREAT | O_EXCL); }
cs_file cs_os_open_to_append(const char *path) {
    return open_file(path, O_WRONLY | O_APPEND | O_NOFOLLOW);
}
cs_file cs_os_open(const char *path) { return open_file(path, O_RDONLY); }
void cs_os_close(cs_file file) { CS_SYSCALL(close, file); }
void cs_os_remove(const char *path) { CS_SYSCALL(unlinkat, AT_FDCWD, path); }

bool cs_os_rename(const char *from, const char *to) {
    return CS_SYSCALL(renameat, AT_FDCWD, from, AT_FDCWD, to) == 0;
}

size_t cs_os_read(cs_file file, void *data, size_t size) {
    long count = CS_SYSCALL(read, file, data, size);
    return count > 0 ? (size_t)count : 0;
}

/* Some failed writes raise a signal, which is held back now and would kill the program later. */
static void discard_signal(int number) {
    uint64_t set = 1ULL << (number - 1);
    struct cs_timespec no_wait = {0, 0};
    CS_SYSCALL(rt_sigtimedwait, &set, NULL, &no_wait, sizeof set);
}

bool cs_os_write(cs_file file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        long count = CS_SYSCALL(write, file, (const char *)data + done, size - done);
        if (count == -EINTR) continue;
        if (count == -EPIPE || count == -EFBIG) discard_signal(count == -EPIPE ? SIGPIPE : SIGXFSZ);
        if (count <= 0) return false;
        done += (size_t)count;
    }
    return true;
}

bool cs_os_write_error(const char *data, size_t size) {
    while (size) {
        /* Whole lines, in pieces that a pipe takes at once, do not mix with other output. */
        size_t piece = CS_MIN(size, (size_t)PIPE_BUF);
        const char *line_end = piece < size ? memrchr(data, '\n', piece) : NULL;
        if (line_end) piece = (size_t)(line_end + 1 - data);
        struct pollfd error = {STDERR_FILENO, POLLOUT, 0};
        struct cs_timespec patience = {0, 300000000};
        long ready;
        do ready = CS_SYSCALL(ppoll, &error, 1, &patience);
        while (ready == -EINTR);
        if (ready == 0 || !cs_os_write(STDERR_FILENO, data, piece)) return false;
        data += piece;
        size -= piece;
    }
    return true;
}

bool cs_os_file_info(const char *path, struct cs_file_info *info) {
    int saved = errno;
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    if (regular) *info = (struct cs_file_info){(uint64_t)status.st_size, status.st_mtime};
    errno = saved;
    return regular;
}

void cs_os_list_folder(const char *path, void (*visit)(const char *name, void *state),
                       void *state) {
    cs_file folder = open_file(path, O_RDONLY | O_DIRECTORY);
    if (folder < 0) return;
    _Alignas(struct dirent) char entries[4096];
    for (long size; (size = CS_SYSCALL(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const struct dirent *)(entries + at);
            if (entry->d_name[0] != '.') visit(entry->d_name, state);
            at += entry->d_reclen;
        }
    }
    cs_os_close(folder);
}

bool cs_os_is_absolute(const char *path) { return path[0] == '/'; }
