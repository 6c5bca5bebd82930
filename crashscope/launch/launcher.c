/* The `crashscope` command on Linux. It starts the real one, `crashscope-python`, from its folder.
 *
 * Python ignores SIGPIPE and SIGXFSZ before any code of ours runs, and keeps no record of how they
 * were. `crashscope run` must hand them to its program as it got them, so they are noted here. A
 * shell script would not do: a shell rewrites the environment, and a container may have none. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *if_ignored(int number, const char *name) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN ? name : "";
}

int main(int count, char **arguments) {
    (void)count;
    char text[PATH_MAX + 32];
    snprintf(text, sizeof text, "%s %s", if_ignored(SIGPIPE, "SIGPIPE"),
             if_ignored(SIGXFSZ, "SIGXFSZ"));
    setenv("CRASHSCOPE_IGNORED_SIGNALS", text, 1); /* process.py reads it */

    /* Tools such as pipx put a link to this file on the PATH. */
    char own[PATH_MAX] = "";
    if (realpath((const char *)getauxval(AT_EXECFN), own)) *strrchr(own, '/') = '\0';
    snprintf(text, sizeof text, "%s/crashscope-python", own);
    execv(text, arguments);
    fprintf(stderr, "crashscope: cannot run %s: %s\n", text, strerror(errno));
    return 127;
}
