/* crashscope for C and C++. `crashscope flags` prints what the compiler and linker need.
 *
 * Define CRASHSCOPE_DISABLE to compile every call out; the library is then not needed. */
#ifndef CRASHSCOPE_H
#define CRASHSCOPE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum crashscope_heap {
    CRASHSCOPE_KEEP = -1, /* as a heap level or a hang timeout: leaves that setting as it is */
    CRASHSCOPE_HEAP_OFF,
    CRASHSCOPE_HEAP_RECENT, /* the last allocations of each thread; cheap enough to leave on */
    CRASHSCOPE_HEAP_TRACK,  /* every live block: leaks, growth and bad frees */
    CRASHSCOPE_HEAP_CHECK,  /* also overflow and use after free */
    CRASHSCOPE_HEAP_STRICT  /* the same, with a guard page for every block */
};

/* Open one with crashscope_leak_check_begin(); crashscope_leak_check_end() fills in the rest. */
struct crashscope_leak_check {
    unsigned number;
    size_t lost_bytes, lost_blocks;
};

#ifdef CRASHSCOPE_DISABLE

#define crashscope_install(path, heap, hang_timeout) crashscope_no_error()
#define crashscope_uninstall() ((void)0)
#define crashscope_annotate(key, value) crashscope_no_error()
#define crashscope_set_memory_limit(bytes) ((void)0)
#define crashscope_heartbeat() ((void)0)
#define crashscope_write_dump(path, size) crashscope_no_error()
#define crashscope_leak_check_begin(check) crashscope_no_leaks(check)
#define crashscope_leak_check_end(check) crashscope_no_leaks(check)

static inline const char *crashscope_no_error(void) { return NULL; }

static inline const char *crashscope_no_leaks(struct crashscope_leak_check *check) {
    check->lost_bytes = check->lost_blocks = check->number = 0;
    return NULL;
}

#else

/* A function that can fail returns NULL, or a constant sentence that says what went wrong. */

/* From now on a crash leaves a dump at `path` ("-" is standard error), and so do `hang_timeout`
 * seconds without a heartbeat, unless that is 0. A NULL path and CRASHSCOPE_KEEP leave a setting as
 * an earlier call made it; at first that is "core.txt", CRASHSCOPE_HEAP_RECENT and 0. */
const char *crashscope_install(const char *path, enum crashscope_heap heap, double hang_timeout);

/* Gives the signals back to the program. Under `crashscope run` the handler stays. */
void crashscope_uninstall(void);

/* Sets a note that later dumps carry. A NULL value removes it. */
const char *crashscope_annotate(const char *key, const char *value);

/* Near a limit on its memory, the process keeps a dump up to date in case it is killed. This names
 * a limit on its resident memory. At first, or with 0, it is the cgroup's or the machine's. */
void crashscope_set_memory_limit(unsigned long long bytes);

/* Restarts the hang timeout. */
void crashscope_heartbeat(void);

/* Dumps every thread now and carries on. Unless `path` is NULL it receives the file's name. */
const char *crashscope_write_dump(char *path, size_t size);

/* Finds the blocks that any thread allocates between the two calls and that nothing points to at
 * the second. If there are any, a dump says where they come from. Checks may nest, and work at any
 * heap level and with nothing installed. */
const char *crashscope_leak_check_begin(struct crashscope_leak_check *check);
const char *crashscope_leak_check_end(struct crashscope_leak_check *check);

#endif

#ifdef __cplusplus
}
#endif

#endif
