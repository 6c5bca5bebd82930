// Uses memory in the way that its argument names. It builds for every port.
#include <crashscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#define map(size) VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
// No hook sees this, as none sees a kill from outside.
#define be_killed() GetProcAddress(GetModuleHandleA("ntdll"), "NtTerminateProcess")(-1LL, 9)
#else
#include <signal.h>
#include <sys/mman.h>
#define map(size) mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
#define be_killed() raise(SIGKILL)
#endif

enum { MB = 1 << 20 };

struct job {
    struct job *next;
    char payload[5000];
};

struct job *queue;
struct server {
    int port;
    struct job *jobs;
} server;
char table[12 * MB];
void *volatile last, *volatile kept[3];

static struct job *linked(struct job *job, struct job *next) {
    job->next = next;
    return job;
}

static void sampled(void) {
    crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
    last = calloc(200, MB); // peak
    free(last);
    for (int i = 0; i < 1 << 15; i++) {
        last = malloc(2048); // small
        free(last = malloc(3000)); // freed
    }
    for (int i = 0; i < 10; i++) last = calloc(3, MB); // large
    crashscope_write_dump(NULL, 0);
}

static void account(void) {
    crashscope_install(NULL, CRASHSCOPE_HEAP_TRACK, 0);
    kept[0] = memset(malloc(40 * MB), 1, 40 * MB);
    kept[1] = calloc(100, MB);
    kept[2] = map(200 * MB); // mapped
    memset(kept[2], 1, 30 * MB);
    memset(table, 1, sizeof table);
}

static void holders(void) {
    crashscope_install(NULL, CRASHSCOPE_HEAP_TRACK, 0);
    struct job *rows = NULL;
    for (int i = 0; i < 200; i++) {
        queue = linked(malloc(sizeof *queue), queue); // global
        server.jobs = linked(malloc(sizeof *queue), server.jobs); // field
        rows = linked(malloc(sizeof *queue), rows); // local
    }
    crashscope_write_dump(NULL, 0);
    crashscope_uninstall();
}

static void fill(void) {
    crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
    crashscope_set_memory_limit(100 * MB);
    for (int i = 0; i < 95 * 16; i++) last = memset(malloc(MB / 16), 1, MB / 16); // fills
}

int main(int count, char **arguments) {
    const char *use = arguments[1];
    if (!strcmp(use, "sampled")) sampled();
    if (!strcmp(use, "account")) account();
    if (!strcmp(use, "holders")) holders();
    if (!strcmp(use, "survives")) fill();
    if (!strcmp(use, "crashes")) fill(), abort();
    if (!strcmp(use, "killed")) fill(), be_killed();
}
