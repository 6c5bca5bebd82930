#include "monitor/snapshot.h"

#include "base/text.h"
#include "capture/dump.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/journal.h"

static cs_lock lock;
static char path[CS_PATH_SIZE];

/* These hold a process ID, since a child of vfork() shares them. */
static _Atomic uint32_t owner, closed_in;

/* It is to be reported only if no last dump replaces it. */
static void enter_in_journal(void) {
    CS_TEXT(entry, CS_PATH_SIZE + 1);
    CS_TEXT_ADD(&entry, "+", path);
    cs_journal_add(entry.data);
}

void cs_snapshot_write(struct cs_profile *profile, const struct cs_caller *caller) {
    if (!cs_lock_take(&lock)) return;
    uint32_t process = cs_os_process_id();
    bool is_first = !*path;
    struct cs_dump_request request = {.kind = "heap",
                                      .route = is_first ? CS_TO_SNAPSHOT : CS_TO_REPLACE,
                                      .without_threads = true,
                                      .profile = profile,
                                      .path = path};
    if (caller) request.caller = *caller;
    if (is_first) owner = process;
    if (owner == process && closed_in != process && !cs_has_crashed() && cs_dump_now(&request) &&
        is_first)
        enter_in_journal();
    cs_lock_release(&lock);
}

bool cs_snapshot_exists(void) { return *path; }

void cs_snapshot_withdraw(void) {
    if (!*path || owner != cs_os_process_id()) return;
    cs_os_remove(path);
    *path = '\0';
}

void cs_snapshots_close(void) {
    closed_in = cs_os_process_id();
    if (!owner || owner != closed_in) return;
    bool taken = !cs_dump_lock_is_mine() && cs_lock_take(&lock);
    cs_snapshot_withdraw();
    if (taken) cs_lock_release(&lock);
}

void cs_snapshots_reopen(void) { closed_in = 0; }

static void forget_parents_snapshot(void) { *path = '\0'; }
CS_AFTER_FORK(forget_parents_snapshot);
