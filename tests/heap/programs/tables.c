/* Drives the tracker's tables from many threads, for ThreadSanitizer. */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "heap/tables/blocks.h"
#include "heap/tables/stack_tree.h"
#include "os/os.h"

enum { THREADS = 8, BLOCKS = 3000, ROUNDS = 3, SPACING = 32, BASE = 1 << 24 };

void *cs_os_map(size_t size) { return calloc(1, size); }
void cs_os_unmap(void *memory, size_t size) { free(memory); }
bool cs_os_just_forked(void) { return false; }
void cs_os_sleep_us(unsigned microseconds) { sched_yield(); }
void cs_os_wait(_Atomic uint32_t *word, uint32_t expected, unsigned milliseconds) { sched_yield(); }
void cs_os_wake(_Atomic uint32_t *word) {}

static atomic_int finished;

static void describe(struct cs_node *node, bool is_location) { node->kind = CS_NODE_NATIVE; }

static cs_stack_id stack_for(uintptr_t path) {
    struct cs_new_frame frames[3] = {{.value = path % 50}, {.value = path / 50}, {.value = 1}};
    cs_stack_id stack = cs_stack_intern(frames, 3, 0, describe);
    assert(cs_node_of(stack)->frame == path % 50);
    assert(cs_node_of(cs_node_of(stack)->caller)->frame == path / 50);
    return stack;
}

/* The threads' blocks alternate, so all of them share every region. */
static void *work(void *argument) {
    for (uintptr_t round = 0; round < ROUNDS; round++) {
        uintptr_t first = BASE + (uintptr_t)argument * SPACING + round * CS_GRANULE;
        for (uintptr_t i = 0; i < BLOCKS; i++)
            assert(cs_blocks_add(&(struct cs_block){first + i * THREADS * SPACING, 8, CS_BLOCK_LIVE,
                                                    .allocated = stack_for(i)}));
        for (uintptr_t i = round == ROUNDS - 1; i < BLOCKS; i++) {
            uintptr_t start = first + i * THREADS * SPACING;
            struct cs_block before = cs_blocks_find(start);
            cs_blocks_prefetch(start);
            assert(i % 100 || cs_blocks_around(start + 4).start == start);
            assert(i % 2 ? cs_blocks_retire(start, 1, false, &before)
                         : cs_blocks_retire_plain(start, CS_FAMILY_MALLOC, before.size, 1));
            assert(before.state == CS_BLOCK_LIVE && before.allocated == stack_for(i));
            assert(cs_blocks_find(start).state != CS_BLOCK_LIVE);
        }
    }
    finished++;
    return NULL;
}

static void count(const struct cs_block *block, void *total) { ++*(int *)total; }

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int look = 0, total = 0; look < 10 && finished < THREADS; look++) {
        struct cs_block recalled;
        cs_blocks_each(count, &total, true);
        cs_regions_recall(BASE, &recalled);
        assert(cs_blocks_freeze());
        cs_blocks_each(count, &total, false);
        cs_blocks_thaw();
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    int live = 0;
    cs_blocks_each(count, &live, true);
    return live != THREADS;
}
