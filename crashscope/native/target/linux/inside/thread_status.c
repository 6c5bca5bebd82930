#include "target/linux/thread_status.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/linux/own_signals.h"
#include "target/modules.h"

/* "NUMBER ARGUMENT... SP PC" in a system call, "-1 SP PC" if blocked otherwise, or "running". */
static void read_syscall(struct cs_thread_status *status) {
    enum { ARGUMENTS = 6 };
    char text[256];
    cs_read_proc(status->id, "syscall", text, sizeof text);
    const char *cursor = text;
    if (text[0] == '-') {
        cursor += 2;
    } else if (text[0] >= '0' && text[0] <= '9') {
        status->syscall = (long)cs_parse_number(&cursor, 10);
        for (size_t i = 0; i < ARGUMENTS; i++) {
            uintptr_t argument = (uintptr_t)cs_parse_number(&cursor, 16);
            if (i < CS_COUNT(status->arguments)) status->arguments[i] = argument;
        }
    } else {
        return;
    }
    status->sp = (uintptr_t)cs_parse_number(&cursor, 16);
    status->pc = (uintptr_t)cs_parse_number(&cursor, 16);
}

/* An emulator makes our system calls for us, so /proc shows them as made from outside any
 * module. */
bool cs_is_emulated(void) {
    static enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN) {
        struct cs_thread_status own = {.id = cs_os_thread_id()};
        read_syscall(&own);
        if (own.pc) answer = cs_module_at(own.pc, &(struct cs_module){0}) ? NO : YES;
    }
    return answer == YES;
}

bool cs_lacks_syscall_files(void) {
    CS_TEXT(path, 80);
    CS_TEXT_ADD(&path, "/proc/self/task/");
    cs_text_add_decimal(&path, cs_os_thread_id());
    CS_TEXT_ADD(&path, "/syscall");
    return CS_SYSCALL(faccessat, AT_FDCWD, path.data, F_OK) == -ENOENT;
}

static bool read_stat(uint32_t id, struct cs_thread_status *status) {
    enum { STATE_FIELD = 3, BLOCKED_FIELD = 32 };
    char stat[1024];
    cs_read_proc(id, "stat", stat, sizeof stat);
    const char *name = strchr(stat, '('), *name_end = strrchr(stat, ')');
    char state = *cs_stat_field(stat, STATE_FIELD);
    if (!name || !name_end || state == 'Z' || state == 'X') return false;
    const char *blocked = cs_stat_field(stat, BLOCKED_FIELD);
    *status = (struct cs_thread_status){.id = id,
                                        .state = state,
                                        .syscall = -1,
                                        .blocked = (uint32_t)cs_parse_number(&blocked, 10)};
    struct cs_text text = cs_text_in(status->name, sizeof status->name);
    cs_text_add_bytes(&text, name + 1, (size_t)(name_end - name - 1));
    return true;
}

bool cs_read_thread_status(uint32_t id, struct cs_thread_status *status) {
    enum { MOST_TRIES = 20 };
    if (!read_stat(id, status)) return false;
    if (!cs_is_emulated()) {
        read_syscall(status);
        return true;
    }
    /* qemu blocks every signal at moments of which the program knows nothing. */
    for (int tries = 0; status->blocked & CS_SIGNAL_BIT(SIGFPE) && tries < MOST_TRIES; tries++) {
        cs_os_sleep_us(1000);
        if (!read_stat(id, status)) return false;
    }
    /* Its helper thread blocks all but a few fault signals, and dies of those. */
    return status->blocked & CS_SIGNAL_BIT(SIGFPE) || !(status->blocked & CS_SIGNAL_BIT(SIGTRAP));
}

bool cs_thread_exists(uint32_t id) { return CS_SYSCALL(tgkill, cs_os_process_id(), id, 0) == 0; }

uint64_t cs_times_blocked(uint32_t id) {
    static const char key[] = "\nvoluntary_ctxt_switches:\t";
    char text[4096];
    cs_read_proc(id, "status", text, sizeof text);
    const char *found = strstr(text, key);
    if (!found) return 0;
    found += strlen(key);
    return cs_parse_number(&found, 10);
}
