#include "monitor/deadlines.h"

#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"

/* The table grows a chunk at a time, so a program pays for as many as it has had at once. */
enum { SLOTS_A_CHUNK = 1024, MOST_CHUNKS = 1024 };

struct slot {
    struct cs_deadline deadline;
    uint64_t handle;    /* a serial number above the slot's index; 0 while it is free */
    uint32_t next_free; /* an index plus 1 */
};

static cs_lock lock;
static struct slot *chunks[MOST_CHUNKS];
static uint32_t used, first_free, serial;

static struct slot *slot_at(uint32_t index) {
    return &chunks[index / SLOTS_A_CHUNK][index % SLOTS_A_CHUNK];
}

static bool grow(void) {
    size_t chunk = used / SLOTS_A_CHUNK;
    if (chunk == MOST_CHUNKS) return false;
    if (!chunks[chunk]) chunks[chunk] = cs_os_map(SLOTS_A_CHUNK * sizeof(struct slot));
    if (!chunks[chunk]) return false;
    *slot_at(used) = (struct slot){.handle = 0};
    first_free = ++used;
    return true;
}

uint64_t cs_deadline_add(const struct cs_deadline *deadline) {
    uint64_t handle = 0;
    if (!cs_lock_take(&lock)) return 0;
    if (first_free || grow()) {
        struct slot *slot = slot_at(first_free - 1);
        serial = serial % UINT32_MAX + 1;
        handle = (uint64_t)serial << 32 | (first_free - 1);
        first_free = slot->next_free;
        *slot = (struct slot){*deadline, handle, 0};
    }
    cs_lock_release(&lock);
    return handle;
}

void cs_deadline_remove(uint64_t handle) {
    uint32_t index = (uint32_t)handle;
    if (!handle || !cs_lock_take(&lock)) return;
    if (index < used && slot_at(index)->handle == handle) {
        *slot_at(index) = (struct slot){.next_free = first_free};
        first_free = index + 1;
    }
    cs_lock_release(&lock);
}

void cs_deadlines_each(void (*visit)(struct cs_deadline *deadline, void *state), void *state) {
    if (!cs_lock_take(&lock)) return;
    for (uint32_t index = 0; index < used; index++)
        if (slot_at(index)->handle) visit(&slot_at(index)->deadline, state);
    cs_lock_release(&lock);
}

/* A worker that was forked inside a block never leaves it, and is not late for that. */
static void forget_deadlines(void) { used = first_free = 0; }
CS_AFTER_FORK(forget_deadlines);
