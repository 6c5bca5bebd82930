/* Runs a command and measures it. Usage: meter FIGURES [NAME=VALUE]... COMMAND...
 *
 * The kernel starts a program's peak memory at that of the process which spawned it. So the parent
 * has to be as small as this one, and cannot be Python. The variables are for the command alone.
 * The value %p stands for the process ID of its parent. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double to_ms(struct timeval time) {
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static bool has_mapped(pid_t child, const char *library) {
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", child);
    FILE *maps = fopen(line, "r");
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps)) found = strstr(line, library);
    if (maps) fclose(maps);
    return found;
}

/* The loader only warns of a library that it cannot preload, and runs the program without it. */
static bool sees_loaded(pid_t child, const char *library) {
    for (siginfo_t ended = {0}; !ended.si_pid; usleep(200)) {
        if (has_mapped(child, library)) return true;
        if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT)) break;
    }
    return false;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    char **command = words + 2;
    char own_id[16];
    snprintf(own_id, sizeof own_id, "%d", getpid());
    for (char *value; command[1] && (value = strchr(*command, '=')); command++) {
        *value++ = 0;
        setenv(*command, strcmp(value, "%p") ? value : own_id, true);
    }
    const char *preload = getenv("LD_PRELOAD");

    pid_t child;
    double start = now_ms();
    int error = posix_spawnp(&child, *command, NULL, NULL, command, environ);
    if (error) return fprintf(stderr, "%s: %s\n", *command, strerror(error)), 127;
    bool loaded = preload && sees_loaded(child, basename(preload));
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0) return 1;
    double end = now_ms();

    FILE *figures = fopen(words[1], "w");
    if (!figures) return 1;
    fprintf(figures, "%d %d %f %f %f %ld\n", status, loaded, start, end,
            to_ms(usage.ru_utime) + to_ms(usage.ru_stime), usage.ru_maxrss);
    return fclose(figures) != 0;
}
