/* One fault each. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "scenario.h"

static void await_snapshot(void) {
    char name[64];
    sprintf(name, "core.running-%d.txt", getpid());
    while (access(name, F_OK) != 0) usleep(10000);
}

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

SCENARIO(rarer_descriptors) {
    char name[] = "XXXXXX.txt";
    mkstemps(name, 4);
    kept = freopen("/dev/zero", "r", fopen("/dev/null", "r"));
}

SCENARIO(all_descriptors) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (open("/dev/null", O_RDONLY) >= 0) {}
}

SCENARIO(member_of_freed) {
    void **parent = malloc(64);
    parent[4] = malloc(40); // member
    free(parent);
}

SCENARIO(pointer_left_in_a_reused_block) {
    void **parent = malloc(640);
    parent[41] = malloc(40); // left behind
    free(parent);
    kept = malloc(640);
}

SCENARIO(immediate_exit) {
    for (int i = 0; i < 50; i++) lose_one(NULL);
    (*chosen ? quick_exit : _exit)(0);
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

static _Alignas(16) __thread char own_storage[64];

SCENARIO(free_thread_local) { free(own_storage); }

SCENARIO(free_mapping) {
    free((char *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096);
}

SCENARIO(free_static) {
    static _Alignas(16) char buffer[64];
    free(buffer);
}

SCENARIO(crash_after_a_heap_dump) {
    await_snapshot();
    *(volatile int *)0 = 1;
}

SCENARIO(large_blocks) {
    for (int i = 0; i < 12; i++) kept = malloc(20000 << i);
    free(malloc(100 << 20));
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
    await_snapshot();
    execl("/nonexistent", "nonexistent", NULL);
    execlp("true", "true", NULL);
}
