/* Unusual things that are no fault. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <threads.h>
#include <ucontext.h>

#include "scenario.h"

static _Thread_local void *volatile per_thread;
static atomic_int ready;

SCENARIO(roots) {
    per_thread = malloc(200);
    kept = (char *)malloc(300) + 40;
    static void **volatile mapped, **volatile sealed, *volatile empty;
    empty = malloc(0);
    mapped = mmap(0, 1 << 28, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped[9000000] = malloc(10);
    sealed = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sealed[1] = malloc(20);
    mprotect(sealed, 4096, PROT_READ);
    void **own_break = sbrk(4096);
    if (own_break != (void *)-1) own_break[3] = malloc(30);
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, malloc(40));
}

SCENARIO(disguised_pointers) {
    static volatile uint64_t tagged[2];
    tagged[0] = (uintptr_t)malloc(32) | 0xfffcULL << 48;
    tagged[1] = (uintptr_t)malloc(4) | 7;
    struct __attribute__((packed)) {
        char kind;
        void *name;
    } volatile *records = kept = malloc(600 * sizeof *records);
    for (int i = 0; i < 600; i++) records[i].name = malloc(10);
}

static void *map_page(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The node is reached in the scan's first pass, and all that it keeps only in the second. */
SCENARIO(disguised_pointers_in_a_block) {
    struct __attribute__((packed)) {
        uint64_t tagged_block, tagged_mapping;
        char kind;
        void *block, *mapping;
    } volatile *node = kept = malloc(sizeof *node);
    void *volatile *child = malloc(64);
    child[0] = malloc(100), child[1] = map_page();
    node->tagged_block = (uintptr_t)child | 0xfffcULL << 48;
    node->tagged_mapping = (uintptr_t)map_page() | 0xfffcULL << 48;
    node->block = malloc(48);
    node->mapping = map_page();
}

SCENARIO(pointer_to_the_end) {
    static char *volatile top;
    top = (char *)malloc(4000) + 4000;
}

/* Whatever is left in a reused block, a program that reads it must not find zeros instead. */
SCENARIO(leftovers) {
    void *volatile *block = malloc(64);
    block[4] = kept = malloc(10), block[5] = (void *)42;
    free((void *)block);
    block = malloc(64);
    assert(block[4] && block[5]);
    free((void *)block);
}

SCENARIO(most_of_256_megabytes) {
    for (size_t size = 16; size <= 4 << 20; size *= 4)
        for (int i = 0; i < 20000 && i * size < 200 << 20; i++) {
            assert((kept = malloc(size)));
            free(kept);
        }
    assert((kept = malloc(190 << 20)));
}

SCENARIO(short_transfers) {
    int pair[2];
    char *buffer = calloc(1, 64);
    assert(pipe(pair) == 0 && write(pair[1], buffer, 64) == 64);
    assert(read(pair[0], buffer, 48) == 48 && read(pair[0], buffer, 64) == 16);
    assert(write(pair[1], NULL, 1) < 0 && errno == EFAULT);
    close(pair[0]), close(pair[1]), free(buffer);
}

SCENARIO(exit_with_a_local) {
    void *volatile local = malloc(50);
    exit(local ? 0 : 1);
}

static void *hold_and_wait(void *unused) {
    void *held = malloc(60);
    ready++;
    for (;;) {
        poll(NULL, 0, -1);
        __asm__ volatile("" : : "r"(held));
    }
}

static void *shuffle(void *unused) {
    static void *volatile places[1 << 16];
    places[0] = malloc(70);
    ready++;
    for (unsigned at = 0, next;; at = next) {
        next = (at + 40503) % (1 << 16);
        places[next] = places[at];
        places[at] = NULL;
    }
}

static void *resize(void *unused) {
    void **volatile table = calloc(1, 64);
    table[4] = malloc(80);
    ready++;
    for (unsigned round = 0;; round++) table = realloc(table, 64 + round * 7919 % 300000);
}

SCENARIO(threads_still_running) {
    in_thread(hold_and_wait, 0);
    in_thread(shuffle, 0);
    in_thread(resize, 0);
    while (ready < 3) usleep(1000);
}

static void *_Atomic slot;

static void *swap_blocks(void *unused) {
    for (int i = 0; i < 2000; i++) free(atomic_exchange(&slot, malloc(16 + i % 200)));
    return unused;
}

SCENARIO(many_threads) {
    pthread_t threads[64];
    for (int i = 0; i < 64; i++) pthread_create(&threads[i], NULL, swap_blocks, NULL);
    for (int i = 0; i < 64; i++) pthread_join(threads[i], NULL);
}

static void free_late(void *block) { free(block), free(malloc(5)); }

static int leave_to_destructor(void *unused) {
    static pthread_key_t key;
    pthread_key_create(&key, free_late);
    return pthread_setspecific(key, malloc(90));
}

SCENARIO(thread_that_we_did_not_start) {
    thrd_t thread;
    thrd_create(&thread, leave_to_destructor, NULL);
    thrd_join(thread, NULL);
}

static void *finish_last(void *unused) {
    usleep(100000);
    printf("flushed at exit");
    return NULL;
}

SCENARIO(main_thread_ends_first) {
    usleep(20000);
    in_thread(finish_last, 0);
    pthread_exit(NULL);
}

SCENARIO(forks) {
    in_thread(resize, 0);
    kept = strdup("inherited");
    for (int i = 0; i < 10; i++) {
        int status;
        if (fork() == 0) {
            kept = realloc(kept, 5000);
            assert(strcmp(kept, "inherited") == 0);
            free(kept);
            kept = malloc(10);
            exit(0);
        }
        assert(wait(&status) > 0 && status == 0);
    }
}

SCENARIO(allocator_contract) {
    volatile size_t huge = SIZE_MAX;
    for (int round = 0; round < 40; round++) {
        for (size_t alignment = 8; alignment <= 1 << 16; alignment *= 2) {
            void *block;
            assert(posix_memalign(&block, alignment, 100) == 0 && (uintptr_t)block % alignment == 0);
            memset(block, 1, malloc_usable_size(block));
            block = realloc(block, 200);
            assert(((char *)block)[99] == 1);
            free(block);
        }
        char *zeroed = calloc(100, 7);
        for (int i = 0; i < 700; i++) assert(!zeroed[i]++);
        assert(!realloc(zeroed, huge) && errno == ENOMEM && zeroed[699] == 1);
        assert(!realloc(zeroed, 0));
    }
    void *block = &block;
    assert(posix_memalign(&block, 24, 8) == EINVAL && posix_memalign(&block, 0, 8) == EINVAL);
    assert(!malloc(huge) && !calloc(huge, 2) && !malloc(huge - 20) && block == &block);
    free(valloc(10)), free(memset(pvalloc(10), 0, 4096)), free(memalign(24, 10)), free(NULL);
    char *text = NULL;
    for (size_t size = 1; size < 1 << 22; size += size / 8 + 1) {
        text = realloc(text, size);
        assert(size == 1 || text[0] == 'a');
        text[0] = text[size - 1] = 'a';
    }
    errno = EDOM;
    free(text), free(malloc(10));
    assert(errno == EDOM);
}

SCENARIO(allocator_by_handle) {
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    void *(*their_malloc)(size_t) = dlsym(libc, "malloc");
    void (*their_free)(void *) = dlsym(libc, "free");
    free(malloc(10)), free(their_malloc(10)), their_free(malloc(10));
}

static int descend(int depth) {
    void *block = malloc(8);
    int below = depth ? descend(depth - 1) : 0;
    free(block);
    return below + 1;
}

SCENARIO(deep_stack) { assert(descend(3000) == 3001); }

static ucontext_t outer, inner;

static void coroutine(void) {
    void *volatile local = malloc(33);
    swapcontext(&inner, &outer);
}

static void allocate_in_handler(int number) { free(malloc(10)); }

SCENARIO(other_stacks) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(32768), .ss_size = 32768};
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1), raise(SIGUSR1);
}

/* The analysis thread opens files too, and must never take a number. */
SCENARIO(lowest_descriptor) {
    int lowest = open("/dev/null", O_RDONLY);
    usleep(20000);
    for (int i = 0; i < 4000; i++) {
        close(lowest);
        usleep(20);
        assert(open("/dev/null", O_RDONLY) == lowest);
    }
    close(lowest);
}

SCENARIO(no_memory_for_tracking) {
    enum { BLOCKS = 300000 };
    static void *blocks[BLOCKS];
    mallopt(M_TOP_PAD, 64 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    for (int i = 0; i < 40; i++) blocks[i] = memalign(8192, 100000);
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, RLIM_INFINITY});
    for (int i = 40; i < BLOCKS; i++) assert((blocks[i] = calloc(1, 24)));
    for (int i = 0; i < BLOCKS; i++) free(realloc(blocks[i], 30));
}

SCENARIO(signal_stack) { sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL); }

static void *give_result(void *unused) { return malloc(33); }

SCENARIO(result_not_yet_joined) {
    in_thread(give_result, 0);
    usleep(50000);
}
