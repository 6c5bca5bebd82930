/* For the level `strict`, for keeping going, and for the arguments of the C library. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "scenario.h"
#include "older_kernel.h"

struct node {
    struct node *next;
    long value;
    void (*call)(void);
};

static volatile size_t eight = 8;

SCENARIO(read_past) {
    size_t size = strtoul(chosen, NULL, 10);
    for (int i = 0; i < 20; i++) {
        volatile char *block = malloc(size);
        if (i == 19) (void)block[size]; // one too many
        free((void *)block);
    }
}

SCENARIO(read_past_copy) { exit(((volatile char *)strdup("four"))[5]); }

SCENARIO(read_before) { exit(((volatile char *)malloc(13))[-1]); }

SCENARIO(old_stale_read) {
    volatile char *first = malloc(8);
    free((void *)first);
    for (int i = 0; i < 40000; i++) free(malloc(8));
    exit(*first);
}

SCENARIO(many_live) {
    static void *volatile blocks[30000];
    for (int i = 0; i < 30000; i++) blocks[i] = malloc(8);
}

SCENARIO(over_aligned) { free(aligned_alloc(1 << 17, 1 << 17)); }

/* Each block is known only by a pointer into its middle, from a block of an odd size. */
SCENARIO(chain_of_odd_blocks) {
    for (int i = 0; i < 3; i++) {
        char *block = calloc(1, 5001), *link = kept;
        memcpy(block + 4800, &link, sizeof link);
        kept = block + 100;
    }
}

SCENARIO(aligned_vector) {
    typedef int vector __attribute__((vector_size(16)));
    for (int i = 0; i < 3; i++) {
        volatile vector *block = malloc(2 * sizeof *block + 4);
        block[eight / 8] = (vector){1, 2, 3, i};
        vector sum = block[1] + block[1];
        assert(sum[2] == 6 && ((volatile int *)block)[7] == i);
        free((void *)block);
    }
}

SCENARIO(small_alignment) { assert((uintptr_t)(kept = aligned_alloc(2, 6)) % 16 == 0); }

SCENARIO(tagged_pointer) {
    struct node **named = calloc(1, sizeof *named + 3);
    *named = calloc(1, sizeof **named);
    exit((*(struct node *volatile *)((uintptr_t)named & ~(uintptr_t)7))->value);
}

SCENARIO(several_bugs) {
    for (int i = 0; i < 3; i++) {
        volatile char *a = malloc(32), *b = malloc(32);
        a[32] = 7; // writes past
        assert(a[32] == 7); // reads past
        free((void *)a);
        free((void *)b);
        free((void *)b);
        free(&i);
    }
    /* The list is walked to its end only if freed blocks still have their content. */
    struct node *list = NULL;
    for (int i = 0; i < 100; i++) {
        struct node *node = malloc(sizeof *node);
        *node = (struct node){list, i};
        list = node;
    }
    int count = 0;
    for (volatile struct node *node = list; node; node = node->next, count++) free((void *)node);
    char *block = malloc(64);
    printf("%d %zd\n", count, read(open("/dev/zero", O_RDONLY), block, 9 * eight));
    free(block);
}

/* The pages that a bug has opened must be guards again for the blocks that follow. */
SCENARIO(reuse_after_bug) {
    for (int i = 0; i < 150; i++) {
        volatile char *block = calloc(1, 40 << 20);
        assert(!block[0]);
        free((void *)block);
        block[0] = 1;
    }
}

SCENARIO(pread_past) { pread(open("/dev/zero", O_RDONLY), kept = malloc(13), eight + 6, 0); }

SCENARIO(readv_past) {
    struct iovec parts[] = {{malloc(8), 8}, {malloc(64), 65}};
    readv(open("/dev/zero", O_RDONLY), parts, 2);
}

SCENARIO(recvfrom_freed) {
    free(kept = malloc(64));
    recvfrom(-1, kept, 64, 0, NULL, NULL);
}

SCENARIO(stat_of_freed_path) {
    free(kept = strdup("/"));
    stat(kept, &(struct stat){0});
}

SCENARIO(open_of_freed_path) {
    free(kept = strdup("/"));
    open(kept, O_RDONLY);
}

SCENARIO(overlapping_copy) {
    char text[32] = "abcdefghijkl";
    memcpy(text, text, eight);
    memcpy(text + 8, text, eight);
    memcpy(text + 1, text, eight); // overlaps
}

SCENARIO(overlapping_string) {
    char text[32] = "abcdefghijkl";
    strcpy(text, text + eight / 2);
}

SCENARIO(negative_size) {
    assert(!calloc(SIZE_MAX / 4, eight));
    assert(!reallocarray(kept = malloc(1), SIZE_MAX / 4, eight));
    assert(!realloc(kept, 7 - eight));
}

static volatile struct node *half_set(void) {
    volatile struct node *node = kept = malloc(sizeof *node); // half set
    node->value = 1;
    return node;
}

SCENARIO(unset_pointer) { exit(half_set()->next->value); }
SCENARIO(unset_function) { ((struct node *)half_set())->call(); }
SCENARIO(unset_freed) { free(half_set()->next); }
SCENARIO(unset_written) { write(open("/dev/null", O_WRONLY), (char *)half_set() + 8, 16); }

SCENARIO(data_like_the_fill) {
    unsigned char *picture = kept = malloc(1 << 18);
    for (int i = 0; i < 1 << 18; i++) picture[i] = i % 8 / 2 % 3 ? 0xcc + rand() % 4 : 0xcd;
    int sink = open("/dev/null", O_WRONLY);
    write(sink, picture, 1 << 18);
    write(sink, (void *)-1, 4 * eight);
    close(sink);
}
