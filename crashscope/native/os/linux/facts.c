/* What a dump says about the process and the system. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/settings.h"
#include "os/linux/kernel.h"
#include "os/os.h"

const char cs_os_name[] = "linux";

static char path_as_started[CS_PATH_SIZE];

void cs_os_program_path(char *path, size_t capacity) {
    long length = CS_SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", path, capacity - 1);
    if (length < 0) /* the main thread has ended */
        length = CS_SYSCALL(readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, capacity - 1);
    path[CS_MAX(length, 0)] = '\0';
}

void cs_os_program_path_as_started(char *path, size_t capacity) {
    cs_copy_string(path, path_as_started, capacity);
}

void cs_os_working_folder(char *path, size_t capacity) {
    if (CS_SYSCALL(getcwd, path, capacity) < 0 || path[0] != '/') path[0] = '\0';
}

void cs_os_process_name(uint32_t process, char *name, size_t capacity) {
    cs_read_proc(process, "comm", name, capacity);
    name[strcspn(name, "\n")] = '\0';
}

void cs_os_kernel(char *text, size_t capacity) {
    struct utsname names;
    cs_copy_string(text, uname(&names) == 0 ? names.release : "", capacity);
}

void cs_os_distribution(char *text, size_t capacity) {
    static const char key[] = "PRETTY_NAME=";
    char release[2048];
    cs_os_read_start("/etc/os-release", release, sizeof release);
    char *name = strstr(release, key);
    if (name) {
        name += strlen(key);
        name += *name == '"';
        name[strcspn(name, "\"\n")] = '\0';
    }
    cs_copy_string(text, name ? name : "", capacity);
}

/* A setuid program must not let its caller choose where it writes. */
const char *cs_os_variable(const char *name) {
    const char *value = secure_getenv(name);
    return value ? value : "";
}

/* Not getpwuid(), which would load the name service's modules into the program. */
static void find_home_of_user(char *home) {
    FILE *users = fopen("/etc/passwd", "re");
    for (const struct passwd *user; users && (user = fgetpwent(users));)
        if (user->pw_uid == geteuid()) cs_copy_string(home, user->pw_dir, CS_PATH_SIZE);
    if (users) fclose(users);
}

void cs_os_find_folders(void) {
    const char *temporary = cs_os_variable("TMPDIR"), *home = cs_os_variable("HOME");
    cs_copy_string(cs_settings.temporary_folder, temporary[0] == '/' ? temporary : "/tmp",
                   CS_PATH_SIZE);

    char *spelled = cs_settings.homes[0], *resolved = cs_settings.homes[1];
    cs_copy_string(spelled, home[0] == '/' ? home : "", CS_PATH_SIZE);
    int saved = errno;
    if (!spelled[0]) find_home_of_user(spelled);
    for (size_t length = strlen(spelled); length && spelled[length - 1] == '/';)
        spelled[--length] = '\0';
    if (!spelled[0] || !realpath(spelled, resolved) || !resolved[1]) resolved[0] = '\0';
    errno = saved;

    /* Now, since the program may change its folder, or write its title over this string. */
    const char *started = (const char *)getauxval(AT_EXECFN);
    if (started && !path_as_started[0]) cs_make_absolute(path_as_started, started);
}
