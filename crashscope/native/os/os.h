/* The system's services: processes, time, memory, files, and facts about the machine. Each os/OS
 * folder implements this. Up to "Installation", everything here is safe in a signal handler, goes
 * through no hook, and leaves errno as it was. */
#pragma once

#include "base/base.h"

uint32_t cs_os_process_id(void);
uint32_t cs_os_parent_id(void);
uint32_t cs_os_thread_id(void);
uint64_t cs_os_monotonic_ms(void);
uint64_t cs_os_monotonic_us(void);
int64_t cs_os_unix_time(void);
void cs_os_sleep_us(unsigned microseconds);

/* Ends the process with no clean-up. */
void cs_os_exit_now(int status);

/* Where there are no signals, this does nothing. */
void cs_os_signal_thread(uint32_t thread, int number);

/* Sleeps until the time is up or cs_os_wake() is called, unless `*word` is not `expected`. */
void cs_os_wait(_Atomic uint32_t *word, uint32_t expected, unsigned milliseconds);
void cs_os_wake(_Atomic uint32_t *word);

/* Zeroed memory, or NULL. */
void *cs_os_map(size_t size);
void cs_os_unmap(void *memory, size_t size);

/* Lets the system take back the whole pages in a range. They then read as before, or as zeros. */
void cs_os_discard(void *memory, size_t size);

/* Files */

typedef intptr_t cs_file;
enum { CS_FILE_FAILED = -1, CS_FILE_EXISTS = -2 };

struct cs_file_info {
    uint64_t size;
    int64_t modified_unix;
};

/* Makes a new file that only its owner can read. */
cs_file cs_os_create(const char *path);
cs_file cs_os_open_to_append(const char *path);
cs_file cs_os_open(const char *path);
size_t cs_os_read(cs_file file, void *data, size_t size);
bool cs_os_write(cs_file file, const void *data, size_t size);
void cs_os_close(cs_file file);
void cs_os_remove(const char *path);
bool cs_os_rename(const char *from, const char *to);

/* False for anything but a regular file. */
bool cs_os_file_info(const char *path, struct cs_file_info *info);

/* The start of a file, as a string that is empty on failure. */
void cs_os_read_start(const char *path, char *text, size_t capacity);

void cs_os_list_folder(const char *path, void (*visit)(const char *name, void *state), void *state);

/* Gives up soon if nobody reads standard error. */
bool cs_os_write_error(const char *data, size_t size);

/* The process is dying, so its descriptors may be closed to make room. */
void cs_os_allow_closing_descriptors(void);

/* Facts for a dump; each is an empty string if unknown. */

extern const char cs_os_name[];
void cs_os_program_path(char *path, size_t capacity);
void cs_os_program_path_as_started(char *path, size_t capacity);
void cs_os_working_folder(char *path, size_t capacity);
void cs_os_process_name(uint32_t process, char *name, size_t capacity);
void cs_os_kernel(char *text, size_t capacity);
void cs_os_distribution(char *text, size_t capacity);

/* Installation */

/* An environment variable; empty if it is not set. */
const char *cs_os_variable(const char *name);

struct cs_folders {
    char temporary[CS_PATH_SIZE];
    char homes[4][CS_PATH_SIZE]; /* each way to spell it, as with links resolved; or empty */
    char invokers_homes[2][CS_PATH_SIZE]; /* the same for the user who ran `sudo` */
};

void cs_os_find_folders(struct cs_folders *folders);
bool cs_os_is_absolute(const char *path);

/* Writes up to CS_PATH_SIZE bytes. False if no room is left for a dump's number. */
bool cs_make_absolute(char *absolute, const char *path);
