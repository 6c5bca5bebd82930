/* What `track` and `check` need from each os/NAME, beside hooks that call heap/hooking.h. */
#pragma once

#include "target/mappings.h"
#include "target/modules.h"
#include "target/threads.h"

/* Hooks */

/* Routes the calls of the allocator, and those that open descriptors and mappings, to our hooks. */
void cs_os_hook_allocator(bool on);
void cs_os_hook_resources(bool on);

/* The same, for good, for the allocator's entry points beyond the standard ones. */
void cs_os_hook_extensions(void);

/* The allocator that the program would use without us. */
struct cs_allocator {
    void *(*allocate)(size_t size);
    void *(*allocate_zeroed)(size_t count, size_t size);
    void *(*allocate_aligned)(size_t alignment, size_t size);
    void *(*reallocate)(void *block, size_t size);
    void (*release)(void *block);
};

extern struct cs_allocator cs_allocator;

/* Once tracking has started: the dynamic loader if it is a module of its own, as glibc's is. */
extern struct cs_module cs_loader;

/* Fills in cs_allocator, and notes which of its memory may hold blocks that we have not seen. */
void cs_os_tracking_starts(void);

/* Whether, from then on, the allocator gives out no block but through our hooks. */
bool cs_os_sees_every_block(void);

/* Whether the allocator cannot have given out this address before tracking began. */
bool cs_os_is_never_unseen_block(uintptr_t address);

/* The end of the process */

/* Has cs_heap_at_exit() called as late as can be, and cs_heap_before_fork() too. */
void cs_os_watch_exit(void);

/* The start of the function that a program calls to exit. */
uintptr_t cs_os_exit_function(void);

/* Gives the calling service thread descriptors of its own, so that those it opens never take a
 * number from the program or get closed by it. `on_last_chance` is called, on another thread, if
 * the caller might otherwise be the one to run the exit handlers. Prepare on the installing thread.
 */
void cs_os_prepare_own_descriptors(void (*on_last_chance)(void));
void cs_os_use_own_descriptors(void);

/* Roots of a leak scan. These need the dump lock, and the mappings read. */

typedef void cs_range_visitor(uintptr_t start, uintptr_t end);

/* Lets a scan recognise the calling thread's stack, even after the thread has ended. */
void cs_os_mark_this_stack(void);

/* The parts of stacks that are below a stack pointer, and the stacks of all unlisted threads. */
void cs_os_each_dead_stack(const struct cs_thread_view *threads, size_t count,
                           cs_range_visitor *visit);

/* The memory that the allocator cuts blocks from: where it may hold some that we have not seen, and
 * where it is known not to. The second may overlap the first. */
void cs_os_each_allocator_range(cs_range_visitor *doubtful, cs_range_visitor *known);

/* The parts of a range, within one mapping, to which the process may have written a pointer. */
void cs_os_each_written_range(const struct cs_mapping *mapping, uintptr_t start, uintptr_t end,
                              cs_range_visitor *visit);

/* Guard pages, in memory from cs_os_map() */

size_t cs_os_page_size(void);

/* How many separate ranges may be open at once. */
size_t cs_os_most_open_ranges(void);

/* The most that the process may map, which the program may change at any time; or UINT64_MAX. */
uint64_t cs_os_address_space_limit(void);

/* Closing pages makes any access fault, and drops their content. They open zeroed. */
bool cs_os_close_pages(uintptr_t start, size_t size);
bool cs_os_open_pages(uintptr_t start, size_t size);

/* Descriptors and memory in use */

struct cs_descriptor_facts {
    uint64_t identity; /* of what is open */
    const char *type;  /* "file", "socket" and so on */
};

/* False if it is not open. */
bool cs_os_describe_descriptor(int descriptor, struct cs_descriptor_facts *facts);

uint64_t cs_os_resident_bytes(void);

/* Of the calling thread. */
uint64_t cs_os_cpu_time_us(void);
