/* The end of a tracked process, by exit or by exec, and the analysis thread's part in it. */
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "entry/linux/hooks/hooks.h"
#include "heap/heap.h"
#include "heap/model/system.h"
#include "heap/track/tracker.h"
#include "os/linux/kernel.h"
#include "os/os.h"

extern void (*cs_real_exit)(int status);
int __cxa_atexit(void (*function)(void *), void *argument, void *module);

/* A program that leaks descriptors may end with none to spare. Any other may have output to come.
 */
static void make_room_for_dump(void) {
    long spare = CS_SYSCALL(dup, STDIN_FILENO);
    if (spare >= 0) CS_SYSCALL(close, spare);
    if (spare == -EMFILE) CS_SYSCALL(close, STDIN_FILENO);
}

static void at_exit(void *unused) {
    (void)unused;
    if (cs_tracking() >= CS_TRACKING_TRACK) make_room_for_dump();
    cs_heap_at_exit();
}

/* Registered with no module and before main(), it runs after the destructors of every library. */
void cs_os_watch_exit(void) {
    static bool watching;
    if (watching) return;
    watching = true;
    __cxa_atexit(at_exit, NULL, NULL);
    at_quick_exit(cs_heap_at_exit);
    pthread_atfork(cs_heap_before_fork, NULL, NULL);
}

uintptr_t cs_os_exit_function(void) { return (uintptr_t)CS_REAL(exit); }

/* When the main thread ends by itself, the last thread to end runs the exit handlers. */
static void (*last_chance_handler)(void);

static void main_thread_ends(void *unused) {
    (void)unused;
    last_chance_handler();
}

void cs_os_prepare_own_descriptors(void (*on_last_chance)(void)) {
    pthread_key_t key;
    if (last_chance_handler || cs_os_thread_id() != cs_os_process_id() ||
        pthread_key_create(&key, main_thread_ends) != 0)
        return;
    if (pthread_setspecific(key, "set") == 0) last_chance_handler = on_last_chance;
}

void cs_os_use_own_descriptors(void) {
    enum { CLOSE_RANGE = 436, UNSHARE = 2 }; /* since Linux 5.9, on every CPU */
    if (last_chance_handler) cs_syscall(CLOSE_RANGE, 0, (long)UINT32_MAX, UNSHARE, 0, 0, 0);
}

#define HOOK_EXEC(name, arguments, ...)                                                            \
    CS_HOOK(CS_HOOKS_RESOURCES, int, name, __VA_ARGS__) {                                          \
        cs_heap_before_exec();                                                                     \
        int result = CS_REAL(name) arguments, error = errno;                                       \
        cs_heap_after_exec();                                                                      \
        errno = error;                                                                             \
        return result;                                                                             \
    }

typedef char *const *words;

HOOK_EXEC(execv, (path, argv), const char *path, words argv)
HOOK_EXEC(execvp, (path, argv), const char *path, words argv)
HOOK_EXEC(execve, (path, argv, variables), const char *path, words argv, words variables)
HOOK_EXEC(execvpe, (path, argv, variables), const char *path, words argv, words variables)
HOOK_EXEC(fexecve, (file, argv, variables), int file, words argv, words variables)

static size_t count_words(char *first, va_list rest) {
    size_t count = 1;
    for (char *word = first; word; word = va_arg(rest, char *)) count++;
    return count;
}

/* These call the others from inside the C library, where we do not see it. */
#define HOOK_EXEC_LIST(name, call)                                                                 \
    CS_HOOK(CS_HOOKS_RESOURCES, int, name, const char *path, char *first, ...) {                   \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        size_t count = count_words(first, rest);                                                   \
        va_end(rest);                                                                              \
        char **argv = alloca(count * sizeof *argv);                                                \
        va_start(rest, first);                                                                     \
        for (size_t i = 0; i < count; i++) argv[i] = i ? va_arg(rest, char *) : first;             \
        int result = call;                                                                         \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

HOOK_EXEC_LIST(execl, cs_hook_execv(path, argv))
HOOK_EXEC_LIST(execlp, cs_hook_execvp(path, argv))
HOOK_EXEC_LIST(execle, cs_hook_execve(path, argv, va_arg(rest, words)))
