/* What `track` and `check` need to know of the system and its allocator. Each heap/OS folder
 * implements this. */
#pragma once

#include "heap/model/call.h"
#include "os/pages.h"
#include "target/mappings.h"
#include "target/modules.h"
#include "target/threads.h"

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

/* With cs_allocator filled in: notes which of its memory may hold blocks that we have not seen. */
void cs_os_tracking_starts(void);

/* As docs/dump-format.md has it, for the allocator that malloc() leads to. */
const char *cs_os_allocator_name(void);

/* Whether, from then on, the allocator gives out no block but through our hooks. */
bool cs_os_sees_every_block(void);

/* Whether the program has a malloc() of its own, which it calls without passing our hooks. */
bool cs_os_malloc_is_replaced(void);

/* Whether the allocator of this call confirms that it has such a block. Most cannot be asked. */
bool cs_os_allocator_has_block(const struct cs_call *call, uintptr_t address);

/* Whether the allocator cannot have given out this address before tracking began. */
bool cs_os_is_never_unseen_block(uintptr_t address);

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

/* Descriptors */

struct cs_descriptor_facts {
    uint64_t identity; /* of what is open */
    const char *type;  /* "file", "socket" and so on */
};

/* False if it is not open. */
bool cs_os_describe_descriptor(int descriptor, struct cs_descriptor_facts *facts);
