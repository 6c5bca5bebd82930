/* What /proc says about a thread. */
#pragma once

#include "target/threads.h"

struct cs_thread_status {
    uint32_t id;
    uint32_t blocked; /* a bit for each of the first 32 signals that it blocks */
    char name[16];
    char state;
    long syscall; /* negative if it is in none */
    uintptr_t arguments[4];
    uintptr_t sp, pc; /* 0 while it runs */
};

/* Under an emulator such as qemu-user, /proc describes the emulator's own threads and calls. */
bool cs_is_emulated(void);

/* False if the thread has ended, or is an emulator's own. */
bool cs_read_thread_status(uint32_t id, struct cs_thread_status *status);

/* How often the thread has gone to sleep. */
uint64_t cs_times_blocked(uint32_t id);

/* Whether the kernel has no files that say where threads are blocked. */
bool cs_lacks_syscall_files(void);

/* Fills in the system call, if the thread is in one, by stopping it for a moment. */
void cs_trace_thread(struct cs_thread_status *status);

/* Whether the target has a thread with this ID. */
bool cs_thread_exists(uint32_t id);

/* Of the registers, the view then has only the instruction and stack pointers. */
void cs_describe_thread(const struct cs_thread_status *status, struct cs_thread_view *view);
