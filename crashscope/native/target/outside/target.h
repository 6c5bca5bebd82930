/* The target of the outside build: another process or a core file, as Python describes it.
 *
 * crashscope/outside/native.py mirrors these structures, and crashscope/outside/target.py says what
 * the fields mean. They and the callbacks must last until the dump is written. */
#pragma once

#include "target/linux/loader.h"
#include "target/threads.h"

struct cs_outside_thread {
    uint32_t id;
    char state;
    bool is_asleep; /* it had not run since the dump began, when its stack was read */
    const char *name;
    long syscall; /* its number; negative if the thread is in none */
    uintptr_t arguments[4];
    uintptr_t pc, sp;           /* 0 if unknown */
    const uintptr_t *registers; /* all of them, by DWARF number; or NULL */
    size_t register_count;
};

/* What ended the target. The first thread got it. */
struct cs_outside_signal {
    const char *name; /* NULL if there is none */
    int number, code;
    uint32_t sender;
    uintptr_t address;
};

struct cs_outside_target {
    /* Copies one whole page of CS_OUTSIDE_PAGE bytes, or returns false. */
    bool (*read_page)(uintptr_t address, void *copy);
    /* These two fill a buffer with a string, which is empty if there is no answer. */
    void (*find_file)(const char *path, char *found, size_t capacity);
    void (*get_note)(size_t index, char *text, size_t capacity);
    /* NULL if the threads cannot move. `hold` fills in the thread anew, and is false if it has
     * ended. `has_moved` is asked once its stack has been read, which is then done again. */
    bool (*hold)(size_t index, bool holds_gil);
    bool (*has_moved)(size_t index, bool holds_gil);
    uint32_t process_id, parent_id;
    uint32_t id_in_proc; /* differs from its own ID in a container; 0 for a core file */
    int64_t started_unix, seen_unix;
    const char *foreign_cpu; /* its name, if it is not ours; else empty */
    const char *program, *program_as_started, *working_folder, *home;
    const char *mappings;
    struct cs_start_facts start;
    struct cs_outside_signal signal;
    const struct cs_outside_thread *threads;
    size_t thread_count;
};

/* The smallest page of any system, so that all of its bytes can be read or none. */
enum { CS_OUTSIDE_PAGE = 4096 };

extern const struct cs_outside_target *cs_outside;

/* The copy of libcrashscope that the target has loaded. It is zeroed if there is none. */
extern struct cs_module cs_outside_library;
extern bool cs_outside_has_tables; /* those of that library could be read */

/* Frees what state/published.h has copied from an earlier target. */
void cs_outside_free_fetched(void);

/* Makes this the target, and forgets the memory of the one before. */
void cs_outside_select(const struct cs_outside_target *target);

/* Forgets the memory that a running target may have written to since it was read. */
void cs_outside_forget_writable(void);

/* The entry layer fills these in, as they need the layers above this one. */
extern struct cs_outside_helpers {
    bool (*holds_gil)(uint32_t thread_id);
    bool (*is_librarys_thread)(const struct cs_registers *registers);
    void (*leave_our_handler)(struct cs_registers *registers);
} cs_outside_helpers;

void cs_outside_describe_thread(size_t index, struct cs_thread_view *view);
