#include "state/dump_lock.h"

#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"

enum { DEADLINE_MS = 20000, PAUSE_US = 1000 };

/* These hold a process ID, since a vfork child shares them and may die without clearing them. */
static _Atomic uint64_t holder;
static _Atomic uint32_t dying_process, crashed_process;

static uint64_t this_thread(void) { return (uint64_t)cs_os_process_id() << 32 | cs_os_thread_id(); }

bool cs_dump_lock_is_mine(void) { return holder == this_thread(); }

bool cs_dump_lock_within_deadline(void) {
    uint64_t me = this_thread(), deadline = cs_os_monotonic_ms() + DEADLINE_MS;
    for (;;) {
        uint64_t seen = holder;
        if (seen >> 32 != me >> 32 && atomic_compare_exchange_strong(&holder, &seen, me)) {
            cs_locks_note_dumper(true);
            return true;
        }
        if (cs_os_monotonic_ms() > deadline) return false;
        cs_locks_wait_for_dumper(PAUSE_US);
    }
}

uint64_t cs_dump_lock(void) {
    uint64_t held_signals = cs_os_hold_signals();
    do cs_dump_await_end(); /* a crash goes first */
    while (!cs_dump_lock_within_deadline());
    return held_signals;
}

void cs_dump_unlock(uint64_t held_signals) {
    cs_locks_note_dumper(false);
    holder = 0;
    cs_os_release_signals(held_signals);
}

void cs_set_dying(void) { dying_process = cs_os_process_id(); }
void cs_set_crashed(void) { crashed_process = cs_os_process_id(); }
bool cs_has_crashed(void) { return crashed_process == cs_os_process_id(); }

static bool is_another_dumping(void) {
    uint32_t process = cs_os_process_id();
    return (dying_process == process || holder >> 32 == process) && !cs_dump_lock_is_mine();
}

void cs_dump_await_end(void) {
    if (!dying_process && !holder) return;
    uint64_t deadline = cs_os_monotonic_ms() + DEADLINE_MS;
    while (is_another_dumping() && cs_os_monotonic_ms() < deadline)
        cs_locks_wait_for_dumper(PAUSE_US);
}

static void reset_in_child(void) {
    holder = 0;
    dying_process = 0;
}
CS_AFTER_FORK(reset_in_child);
