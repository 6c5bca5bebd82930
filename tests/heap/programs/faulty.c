/* One fault each. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "scenario.h"

struct node {
    struct node *next;
    char payload[24];
};

SCENARIO(patterns) {
    kept = malloc(1000); // once
    for (int i = 0; i < 100; i++) {
        kept = malloc(48); // always
        kept = malloc(64); // sometimes
        if (i % 10) free(kept);
    }
    kept = NULL;
}

SCENARIO(list_and_ring) {
    struct node *head = NULL, *last = NULL;
    for (int i = 0; i < 10; i++) {
        struct node *node = calloc(1, sizeof *node); // node
        node->next = head;
        head = node;
        if (!last) last = node;
    }
    if (*chosen) last->next = head;
}

static void *lose_one(void *unused) {
    kept = malloc(77); // in thread
    return kept = NULL;
}

SCENARIO(in_finished_thread) { in_thread(lose_one, 1); }

static void *give_result(void *unused) {
    return malloc(33); // result
}

SCENARIO(result_of_joined_thread) { in_thread(give_result, 1); }

static void *fill_storage(void *unused) {
    static __thread void *volatile buffer;
    buffer = malloc(55); // thread-local
    return NULL;
}

SCENARIO(storage_of_finished_thread) { in_thread(fill_storage, 1); }

SCENARIO(stale_read_among_many) {
    static char *blocks[500];
    for (int i = 0; i < 500; i++) blocks[i] = malloc(24);
    for (int i = 0; i < 500; i++) free(blocks[i]);
    exit(*(volatile char *)blocks[377]); // one of many
}

SCENARIO(rarer_descriptors) {
    char name[] = "XXXXXX.txt";
    mkstemps(name, 4);
    kept = freopen("/dev/zero", "r", fopen("/dev/null", "r"));
}

SCENARIO(member_of_freed) {
    void **parent = malloc(64);
    parent[4] = malloc(40); // member
    free(parent);
}

SCENARIO(immediate_exit) {
    for (int i = 0; i < 50; i++) lose_one(NULL);
    _exit(0);
}

static void branch(int depth, int path) {
    if (!depth)
        kept = malloc(atoi(chosen)); // leaf
    else if (path & 1)
        branch(depth - 1, path >> 1);
    else
        branch(depth - 1, path >> 1), kept = NULL;
}

SCENARIO(many_paths) {
    for (int path = 0; path < 256; path++) branch(8, path);
    kept = NULL;
}

SCENARIO(resources) {
    int pair[2];
    close(open("/dev/null", O_RDONLY));
    fclose(fopen("/dev/null", "r"));
    pipe(pair);                      // pipe
    socket(AF_UNIX, SOCK_STREAM, 0); // socket
    char *region = mmap(0, 3 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // mapping
    munmap(region + (1 << 20), 2 << 20);
}

SCENARIO(late_double_free) {
    void *block = malloc(1000); // allocated long ago
    kept = malloc(1000);
    free(block); // freed long ago
    for (int i = 0; i < 5000; i++) free(malloc(24));
    free(block); // freed again
}

SCENARIO(realloc_of_freed) {
    kept = malloc(10);
    free(kept);
    kept = realloc(kept, 20);
}

SCENARIO(free_inside) { free((char *)malloc(200000) + 150000); }

SCENARIO(free_end) { free((char *)(kept = malloc(32)) + 32); }

SCENARIO(free_header) { free((char *)(kept = malloc(32)) - 8); }

SCENARIO(free_local) {
    _Alignas(16) char local[64];
    free(local);
}

SCENARIO(free_mapping) {
    free((char *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096);
}

SCENARIO(free_static) {
    static _Alignas(16) char buffer[64];
    free(buffer);
}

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

SCENARIO(kernel_writes_past) {
    read(open("/dev/zero", O_RDONLY), kept = malloc(64), 128); // by the kernel
}

SCENARIO(kernel_reads_freed) {
    int pair[2];
    pipe(pair);
    free(kept = malloc(64));
    write(pair[1], kept, 64);
}

SCENARIO(overflow_through_neighbours) {
    static char *blocks[8];
    kept = unguarded(24);
    for (int i = 0; i < 300; i++) blocks[i % 8] = malloc(1200); // in a row
    memset(blocks[5], 'x', 3000);
    free(blocks[7]);
}

SCENARIO(free_of_poison) {
    struct node *node = (struct node *)unguarded(sizeof *node);
    free(node);
    free(((volatile struct node *)node)->next);
}

SCENARIO(crash_after_a_heap_dump) {
    while (access("core.txt", F_OK) != 0) usleep(10000);
    *(volatile int *)0 = 1;
}

SCENARIO(large_blocks) {
    for (int i = 0; i < 8; i++) kept = malloc(20000 << i);
    kept = NULL;
}

/* glibc goes on pointing to the rest of the last chunk that it split for a small block. */
SCENARIO(over_a_split_chunk) {
    void *volatile large = malloc(60000);
    kept = malloc(5000);
    free(large);
    free(realloc(malloc(1000), 2000));
    large = malloc(50000); // over the split
    large = NULL;
}

SCENARIO(crash_then_exit) {
    signal(SIGSEGV, exit);
    *(volatile int *)0 = 1;
}

/* Runs a scenario as on a kernel that has no guard advice. */
SCENARIO(on_older_kernel) {
    enum { GUARD_INSTALL = 102 };
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, GUARD_INSTALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, steps}) == 0);
    execl("/proc/self/exe", "faulty", chosen, NULL);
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

SCENARIO(stale_after_realloc) {
    volatile char *old = malloc(100);
    kept = realloc((void *)old, 101);
    old[0] = 1;
}

SCENARIO(ordinary_crash) {
    kept = malloc(4242); // last
    *(volatile int *)0 = 1;
}

/* Three sites rise until the program is killed: a cache for a while, a batch again and again, and one for
 * good, by many paths. */
static struct node *backlog;

static void queue(int depth, int path) {
    if (depth) return path & 1 ? queue(depth - 1, path >> 1) : (queue(depth - 1, path >> 1), (void)kept);
    struct node *node = malloc(2000); // backlog
    node->next = backlog;
    backlog = node;
}

SCENARIO(grows) {
    static void *cache[500], *batch[40];
    for (int tick = 0; tick < 10000; tick++) {
        for (int i = 0; i < 10; i++) {
            void **entry = &cache[(tick * 10 + i) % 500];
            free(*entry);
            *entry = malloc(8000); // cache
            queue(6, tick * 10 + i);
        }
        for (int i = 0; tick % 40 == 0 && i < 40; i++) free(batch[i]), batch[i] = NULL;
        batch[tick % 40] = malloc(100000); // batch
        usleep(10000);
    }
}

SCENARIO(shim) {
    lose_one(NULL);
    while (access("core.txt", F_OK) != 0) usleep(10000);
    execl("/nonexistent", "nonexistent", NULL);
    execlp("true", "true", NULL);
}
