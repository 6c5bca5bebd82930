/* What a dump says about the process and the system. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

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

static bool is_installed_program(const char *name) {
    static const char *const folders[] = {"/usr/bin/", "/bin/", "/usr/sbin/", "/usr/lib/systemd/"};
    for (size_t i = 0; i < CS_COUNT(folders); i++) {
        CS_TEXT(path, 64);
        CS_TEXT_ADD(&path, folders[i], name);
        if (cs_os_file_info(path.data, &(struct cs_file_info){0})) return true;
    }
    return false;
}

/* A process may have given itself any title, so the name is that of its program's file. Where that
 * cannot be read, as for another user's process, the title serves if a program has that name. */
void cs_os_process_name(uint32_t process, char *name, size_t capacity) {
    char program[CS_PATH_SIZE];
    CS_TEXT(link, 32);
    CS_TEXT_ADD(&link, "/proc/");
    cs_text_add_decimal(&link, process);
    CS_TEXT_ADD(&link, "/exe");
    long length = CS_SYSCALL(readlinkat, AT_FDCWD, link.data, program, sizeof program - 1);
    program[CS_MAX(length, 0)] = '\0';
    cs_read_proc(process, "comm", name, capacity);
    name[strcspn(name, "\n")] = '\0';
    if (!is_installed_program(name)) cs_copy_string(name, cs_file_name(program), capacity);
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
static void find_home_of(const char *user_name, char *home) {
    FILE *users = fopen("/etc/passwd", "re");
    for (const struct passwd *user; users && (user = fgetpwent(users));)
        if (user_name ? strcmp(user->pw_name, user_name) == 0 : user->pw_uid == geteuid())
            cs_copy_string(home, user->pw_dir, CS_PATH_SIZE);
    if (users) fclose(users);
}

/* Fills in two spellings: as given, and with links resolved. */
static void find_home(char (*spellings)[CS_PATH_SIZE], const char *given, const char *user_name) {
    char *spelled = spellings[0], *resolved = spellings[1];
    cs_copy_string(spelled, given[0] == '/' ? given : "", CS_PATH_SIZE);
    if (!spelled[0] && (!user_name || *user_name)) find_home_of(user_name, spelled);
    for (size_t length = strlen(spelled); length && spelled[length - 1] == '/';)
        spelled[--length] = '\0';
    if (!spelled[0] || !realpath(spelled, resolved) || !resolved[1]) resolved[0] = '\0';
}

void cs_os_find_folders(struct cs_folders *folders) {
    const char *temporary = cs_os_variable("TMPDIR");
    cs_copy_string(folders->temporary, temporary[0] == '/' ? temporary : "/tmp", CS_PATH_SIZE);

    int saved = errno;
    find_home(folders->homes, cs_os_variable("HOME"), NULL);
    find_home(folders->invokers_homes, cs_os_variable("SUDO_HOME"), cs_os_variable("SUDO_USER"));
    errno = saved;

    /* Now, since the program may change its folder, or write its title over this string. */
    const char *started = (const char *)getauxval(AT_EXECFN);
    if (started && !path_as_started[0]) cs_make_absolute(path_as_started, started);
}
