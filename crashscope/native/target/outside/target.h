/* The target of the outside build: another process or a core file, as Python describes it.
 *
 * It must be of our own CPU. crashscope/outside.py mirrors these structures, and says what the
 * fields mean. They and the callbacks must last until the dump is written. */
#pragma once

#include "target/linux/loader.h"
#include "target/threads.h"

struct cs_outside_thread {
    uint32_t id;
    char state;
    const char *name;
    long syscall; /* its number; negative if the thread is in none */
    uintptr_t arguments[2];
    uintptr_t pc, sp;           /* 0 if unknown */
    const uintptr_t *registers; /* all of them, by DWARF number; or NULL */
    size_t register_count;
};

struct cs_outside_target {
    /* Copies one whole page of CS_OUTSIDE_PAGE bytes, or returns false. */
    bool (*read_page)(uintptr_t address, void *copy);
    uint32_t process_id, parent_id;
    int64_t started_unix;
    const char *program, *program_as_started, *working_folder, *root, *home;
    const char *mappings;
    struct cs_start_facts start;
    const struct cs_outside_thread *threads;
    size_t thread_count;
};

/* The smallest page of any system, so that all of its bytes can be read or none. */
enum { CS_OUTSIDE_PAGE = 4096 };

extern const struct cs_outside_target *cs_outside;

/* Makes this the target, and forgets the memory of the one before. */
void cs_outside_select(const struct cs_outside_target *target);
