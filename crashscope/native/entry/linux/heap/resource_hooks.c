/* The calls that open descriptors and mappings. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "cpython/interpreter.h"
#include "entry/linux/heap/malloc_hooks.h"
#include "heap/check/buffers.h"
#include "heap/track/descriptors.h"
#include "heap/track/mappings.h"
#include "heap/track/tracker.h"
#include "monitor/memory_watch.h"
#include "state/linux/services.h"

CS_INLINE bool is_tracking(void) { return CS_UNLIKELY(cs_heap_has(CS_TRACKS)); }

/* Every one of these takes at most six words, even as variable arguments, and ignores the rest. */
#define WORDS long a, long b, long c, long d, long e, long f

/* A path is the first or the second argument. */
static void check_path(const char *function, long a, long b, const struct cs_caller *caller) {
    cs_check_failed_call(&(struct cs_buffer_call){function, "read", *caller},
                         (uintptr_t[]){(uintptr_t)a, (uintptr_t)b}, 2);
}

/* `hook` must be pasted together at once, since musl has macros for some of the names. */
#define HOOK_OPENING(type, hook, symbol, note)                                                     \
    CS_HOOK_NAMED(CS_HOOKS_RESOURCES, type, hook, symbol, WORDS) {                                 \
        type result = CS_REAL(hook)(a, b, c, d, e, f);                                             \
        if (is_tracking()) {                                                                       \
            const struct cs_caller *caller = &CS_CALLER();                                         \
            note;                                                                                  \
            if (result == _Generic(result, int: -1, default: NULL) && errno == EFAULT)             \
                check_path(symbol, a, b, caller);                                                  \
        }                                                                                          \
        return result;                                                                             \
    }

static void note_pair(int result, long pair, const struct cs_caller *caller) {
    for (int i = 0; result == 0 && i < 2; i++) cs_track_descriptor(((const int *)pair)[i], caller);
}

#define HOOK_DESCRIPTOR(name)                                                                      \
    HOOK_OPENING(int, name##_call, #name, cs_track_descriptor(result, caller))
#define HOOK_PAIR(name, pair) HOOK_OPENING(int, name##_call, #name, note_pair(result, pair, caller))
#define HOOK_STREAM(type, name, descriptor_of)                                                     \
    HOOK_OPENING(type, name##_call, #name,                                                         \
                 cs_track_descriptor(result ? descriptor_of(result) : -1, caller))
#define HOOK_CONTROL(name)                                                                         \
    HOOK_OPENING(int, name##_call, #name,                                                          \
                 if ((int)b == F_DUPFD || (int)b == F_DUPFD_CLOEXEC)                               \
                     cs_track_descriptor(result, caller))

HOOK_DESCRIPTOR(open)
HOOK_DESCRIPTOR(open64)
HOOK_DESCRIPTOR(__open_2)
HOOK_DESCRIPTOR(__open64_2)
HOOK_DESCRIPTOR(openat)
HOOK_DESCRIPTOR(openat64)
HOOK_DESCRIPTOR(__openat_2)
HOOK_DESCRIPTOR(__openat64_2)
HOOK_DESCRIPTOR(creat)
HOOK_DESCRIPTOR(creat64)
HOOK_DESCRIPTOR(mkstemp)
HOOK_DESCRIPTOR(mkstemp64)
HOOK_DESCRIPTOR(mkostemp)
HOOK_DESCRIPTOR(mkostemp64)
HOOK_DESCRIPTOR(mkstemps)
HOOK_DESCRIPTOR(mkstemps64)
HOOK_DESCRIPTOR(posix_openpt)
HOOK_DESCRIPTOR(dup)
HOOK_DESCRIPTOR(dup2)
HOOK_DESCRIPTOR(dup3)
HOOK_DESCRIPTOR(socket)
HOOK_DESCRIPTOR(accept)
HOOK_DESCRIPTOR(accept4)
HOOK_DESCRIPTOR(eventfd)
HOOK_DESCRIPTOR(signalfd)
HOOK_DESCRIPTOR(timerfd_create)
HOOK_DESCRIPTOR(epoll_create)
HOOK_DESCRIPTOR(epoll_create1)
HOOK_DESCRIPTOR(inotify_init)
HOOK_DESCRIPTOR(inotify_init1)
HOOK_DESCRIPTOR(memfd_create)
HOOK_PAIR(pipe, a)
HOOK_PAIR(pipe2, a)
HOOK_PAIR(socketpair, d)
HOOK_CONTROL(fcntl)
HOOK_CONTROL(fcntl64)
HOOK_STREAM(FILE *, freopen, fileno)
HOOK_STREAM(FILE *, freopen64, fileno)
HOOK_STREAM(FILE *, tmpfile, fileno)
HOOK_STREAM(FILE *, tmpfile64, fileno)
HOOK_STREAM(FILE *, popen, fileno)
HOOK_STREAM(DIR *, opendir, dirfd)

/* From 3.12, Python warns of a fork in a process that has threads, which it counts in this file. If
 * the file is absent it counts its own, which is the right answer while the others are all ours. */
static bool would_count_our_threads(const char *path, uintptr_t caller) {
    return cs_python_contains(caller) && strcmp(path, "/proc/self/stat") == 0 &&
           cs_only_other_threads_are_ours();
}

/* The hang timeout needs these too, at any heap level. */
#define HOOK_FOPEN(name)                                                                           \
    CS_HOOK_NAMED(CS_HOOKS_PROCESS, FILE *, name##_call, #name, const char *path,                  \
                  const char *mode) {                                                              \
        if (would_count_our_threads(path, CS_CALLER().pc)) return NULL;                            \
        FILE *stream = CS_REAL(name##_call)(path, mode);                                           \
        if (!stream && errno == EFAULT) check_path(#name, (long)path, 0, &CS_CALLER());            \
        if (stream && is_tracking()) cs_track_descriptor(fileno(stream), &CS_CALLER());            \
        return stream;                                                                             \
    }

HOOK_FOPEN(fopen)
HOOK_FOPEN(fopen64)

static unsigned traits_of(bool is_placed, int flags, uintptr_t caller) {
    /* A preloaded allocator's mappings are the heap. It may keep its spare memory by nothing that a
     * scan takes for a pointer. */
    if (cs_module_holds(&cs_allocator_module, caller)) return CS_MAPPING_PLACED;
    return (is_placed ? CS_MAPPING_PLACED : 0U) | (flags & MAP_SHARED ? CS_MAPPING_SHARED : 0U) |
           (flags & MAP_ANONYMOUS ? CS_MAPPING_ANONYMOUS : 0U);
}

/* Where the offset has only 32 bits, the word after it is passed on unused. */
#define HOOK_MAPPING(name)                                                                         \
    CS_HOOK_NAMED(CS_HOOKS_HEAP, void *, name##_call, #name, void *wanted, size_t size,            \
                  int access, int flags, int file, int64_t offset) {                               \
        void *start = CS_REAL(name##_call)(wanted, size, access, flags, file, offset);             \
        if (is_tracking() && start != MAP_FAILED)                                                  \
            cs_track_mapping((uintptr_t)start, size,                                               \
                             traits_of(start == wanted, flags, CS_CALLER().pc), &CS_CALLER());     \
        if (start != MAP_FAILED && access & PROT_WRITE && flags & MAP_ANONYMOUS)                   \
            cs_memory_watch_mapping(size, flags &MAP_NORESERVE, CS_CALLER());                      \
        return start;                                                                              \
    }

HOOK_MAPPING(mmap)
HOOK_MAPPING(mmap64)

CS_HOOK_NAMED(CS_HOOKS_RESOURCES, void *, mremap_call, "mremap", void *old, size_t old_size,
              size_t size, int flags, void *wanted) {
    void *start = CS_REAL(mremap_call)(old, old_size, size, flags, wanted);
    if (is_tracking() && start != MAP_FAILED)
        cs_track_remapping((uintptr_t)old, old_size, (uintptr_t)start, size, &CS_CALLER());
    return start;
}

/* glibc's allocator does not come through here. */
CS_HOOK(CS_HOOKS_RESOURCES, void *, sbrk, intptr_t change) {
    if (change) cs_break_was_moved = true;
    return CS_REAL(sbrk)(change);
}
