/* Calls that mind whether the process has other threads. Each prints what happened. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scenario.h"
#include <stdio.h>

static void say(long result) { printf("%d\n", result < 0 ? errno : 0); }

SCENARIO(user_namespace) { say(unshare(CLONE_NEWUSER)); }

SCENARIO(user_namespace_by_number) { say(syscall(SYS_unshare, CLONE_NEWUSER)); }

SCENARIO(mount_namespace) {
    int namespace = open("/proc/self/ns/mnt", O_RDONLY);
    say(setns(namespace, CLONE_NEWNS));
    close(namespace);
}

/* Only the calling thread keeps its capabilities across the change of user. */
SCENARIO(kept_capabilities) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    prctl(PR_SET_KEEPCAPS, 1);
    syscall(SYS_capget, &header, sets);
    say(setresuid(65534, 65534, 65534));
    say(syscall(SYS_capset, &header, sets));
    say(setresgid(65534, 65534, 65534));
    say(setgroups(0, NULL));
}

/* The filter kills the process for a new thread, and for the wait that our threads sleep in. */
SCENARIO(filter_for_all_threads) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_futex, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    say(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){6, rules}));
    say(setuid(getuid()));
    usleep(300000);
    fflush(stdout);
    syscall(SYS_exit_group, 0);
}

SCENARIO(hang_after_a_pause) {
    for (int i = 0; i < 100; i++) assert(setuid(getuid()) == 0);
    /* To exit any sooner would cut the dump short. */
    static char dump[1 << 16];
    while (!strstr(dump, " end records=")) {
        usleep(10000);
        char snapshot[64];
        sprintf(snapshot, "core.running-%d.txt", getpid());
        int file = open(access(snapshot, F_OK) == 0 ? snapshot : "core.txt", O_RDONLY);
        if (file < 0) continue;
        read(file, dump, sizeof dump - 1);
        close(file);
    }
}
