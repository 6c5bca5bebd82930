/* One bad access each, for the level `check`. */
#include <fcntl.h>

#include "scenario.h"
#include "older_kernel.h"

struct node {
    struct node *next;
    char payload[24];
};

/* The first blocks of a site get guard pages; this one has only canaries. */
static char *unguarded(size_t size) {
    for (int i = 0;; i++) {
        char *block = malloc(size); // unguarded
        if (i == 12501) return block;
        free(block);
    }
}

SCENARIO(read_past_guarded) {
    volatile char *block = malloc(64); // guarded
    kept = (void *)(uintptr_t)block[70]; // read past
}

SCENARIO(read_before_guarded) {
    for (int i = 0; i < 8; i++) {
        volatile char *block = malloc(64);
        kept = (void *)(uintptr_t)block[-2]; // read before
        free((void *)block);
    }
}

SCENARIO(write_far_past) {
    volatile char *block = malloc(400);
    kept = malloc(400);
    block[6400] = 1;
}

SCENARIO(write_far_before) {
    char *block = malloc(400);
    block[-160] = 1;
    free(block);
}

SCENARIO(write_past_canary) {
    char *block = unguarded(13);
    block[13] = 0;
    free(block); // canary checked
}

SCENARIO(write_before_canary) {
    char *block = unguarded(32);
    block[-1] = 0;
    kept = realloc(block, 64);
}

SCENARIO(overflow_never_freed) { ((char *)(kept = unguarded(20)))[21] = 0; }

SCENARIO(overflow_through_neighbours) {
    static char *blocks[8];
    kept = unguarded(24);
    for (int i = 0; i < 300; i++) blocks[i % 8] = malloc(1200); // in a row
    memset(blocks[5], 'x', 3000);
    free(blocks[7]);
}

SCENARIO(kernel_writes_past) {
    read(open("/dev/zero", O_RDONLY), kept = malloc(64), 128); // by the kernel
}

SCENARIO(stream_writes_past) { fread(kept = malloc(8192), 1, 20000, fopen("/dev/zero", "r")); }

SCENARIO(kernel_reads_freed) {
    int pair[2];
    pipe(pair);
    free(kept = malloc(64));
    write(pair[1], kept, 64);
}

SCENARIO(write_to_poison) {
    char *block = unguarded(40);
    free(block); // poisoned
    block[8] = 1;
    for (int i = 0; *chosen && i < 100000; i++) free(malloc(40));
}

SCENARIO(pointer_from_poison) {
    struct node *volatile node = (struct node *)unguarded(sizeof *node), *held = node;
    node->next = node;
    free(node);
    for (struct node *stale = held;;) stale->payload[0] = stale->next->payload[0]; // follows poison
}

SCENARIO(free_of_poison) {
    struct node *node = (struct node *)unguarded(sizeof *node);
    free(node);
    free(((volatile struct node *)node)->next);
}

SCENARIO(stale_after_realloc) {
    volatile char *old = malloc(100);
    kept = realloc((void *)old, 101);
    old[0] = 1;
}

SCENARIO(stale_read_among_many) {
    static char *blocks[500];
    for (int i = 0; i < 500; i++) blocks[i] = malloc(24);
    for (int i = 0; i < 500; i++) free(blocks[i]);
    exit(*(volatile char *)blocks[377]); // one of many
}
