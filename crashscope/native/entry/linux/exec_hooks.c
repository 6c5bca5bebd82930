/* Starting another program. It must inherit the signals as the program believes them to be, and a
 * process that is replaced must leave no snapshot. */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "entry/levels.h"
#include "entry/linux/signals/signals.h"

#define HOOK_EXEC(name, program, arguments, ...)                                                   \
    CS_HOOK(CS_HOOKS_PROCESS, int, name, __VA_ARGS__) {                                            \
        cs_heap_before_exec(program);                                                              \
        uint64_t blocked = cs_signals_before_exec();                                               \
        int result = CS_REAL(name) arguments, error = errno;                                       \
        cs_signals_after_exec(blocked);                                                            \
        cs_heap_after_exec();                                                                      \
        errno = error;                                                                             \
        return result;                                                                             \
    }

typedef char *const *words;

HOOK_EXEC(execv, path, (path, argv), const char *path, words argv)
HOOK_EXEC(execvp, path, (path, argv), const char *path, words argv)
HOOK_EXEC(execve, path, (path, argv, variables), const char *path, words argv, words variables)
HOOK_EXEC(execvpe, path, (path, argv, variables), const char *path, words argv, words variables)
HOOK_EXEC(fexecve, argv ? argv[0] : NULL, (file, argv, variables), int file, words argv,
          words variables)

static size_t count_words(char *first, va_list rest) {
    size_t count = 1;
    for (char *word = first; word; word = va_arg(rest, char *)) count++;
    return count;
}

/* These call the others from inside the C library, where we do not see it. */
#define HOOK_EXEC_LIST(name, call)                                                                 \
    CS_HOOK(CS_HOOKS_PROCESS, int, name, const char *path, char *first, ...) {                     \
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

#define HOOK_SPAWN(name)                                                                           \
    CS_HOOK(CS_HOOKS_PROCESS, int, name, pid_t *child, const char *path, const void *actions,      \
            const void *attributes, words argv, words variables) {                                 \
        uint64_t blocked = cs_signals_before_exec();                                               \
        int result = CS_REAL(name)(child, path, actions, attributes, argv, variables);             \
        cs_signals_after_exec(blocked);                                                            \
        if (result == 0 && child) cs_heap_after_spawn((uint32_t)*child, path);                     \
        return result;                                                                             \
    }

HOOK_SPAWN(posix_spawn)
HOOK_SPAWN(posix_spawnp)
