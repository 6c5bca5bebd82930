#include "capture/format/output.h"

#include "base/text.h"
#include "os/os.h"
#include "state/journal.h"
#include "state/settings.h"

enum destination {
    NOWHERE,
    REPLACEMENT,
    CHOSEN_FOLDER,
    RUN,
    TEMPORARY_FOLDER,
    STANDARD_ERROR,
    ASKER
};

enum { LONGEST_ROUTE = 5 };

static const enum destination routes[][LONGEST_ROUTE] = {
    [CS_TO_FILE] = {CHOSEN_FOLDER, RUN, TEMPORARY_FOLDER, STANDARD_ERROR},
    [CS_TO_RUN] = {RUN, CHOSEN_FOLDER, TEMPORARY_FOLDER, STANDARD_ERROR},
    [CS_TO_SNAPSHOT] = {CHOSEN_FOLDER, TEMPORARY_FOLDER},
    [CS_TO_REPLACE] = {REPLACEMENT},
    [CS_TO_ASKER] = {ASKER},
};

static char buffer[64 << 10];
static char path[2 * CS_PATH_SIZE];

static struct output {
    enum cs_route route;
    const enum destination *destination; /* in that route */
    cs_file file;
    const char *replaced;
    size_t buffered, written; /* within the buffer */
    size_t total;
} output;

/* core.txt, core.1.txt, core.2.txt and so on. A snapshot is core.running-PID.txt, so that it never
 * holds the name under which a crash will be looked for, and many processes can share a folder. */
static cs_file create_numbered(const char *folder, const char *name) {
    const char *last = cs_file_name(name), *dot = strrchr(last, '.');
    const char *suffix = dot && dot != last ? dot : name + strlen(name);
    cs_file file = CS_FILE_EXISTS;
    for (int number = 0; file == CS_FILE_EXISTS && number < INT32_MAX; number++) {
        struct cs_text text = cs_text_in(path, sizeof path);
        if (folder) CS_TEXT_ADD(&text, folder, "/");
        cs_text_add_bytes(&text, name, (size_t)(suffix - name));
        if (output.route == CS_TO_SNAPSHOT) {
            CS_TEXT_ADD(&text, ".running-");
            cs_text_add_decimal(&text, cs_os_process_id());
        }
        if (number) {
            cs_text_add_char(&text, '.');
            cs_text_add_decimal(&text, number);
        }
        CS_TEXT_ADD(&text, suffix);
        file = cs_os_create(path);
    }
    return file;
}

static cs_file create_replacement(void) {
    CS_TEXT(name, CS_PATH_SIZE + 8);
    CS_TEXT_ADD(&name, output.replaced, ".new");
    return create_numbered(NULL, name.data);
}

static cs_file open_destination(enum destination destination) {
    if (destination == REPLACEMENT) return create_replacement();
    if (destination == ASKER) return cs_journal_open_dump(output.replaced);
    /* The path "-" leaves only standard error, and `run` for the dumps that it prints itself. */
    if (strcmp(cs_settings.path, "-") == 0 && (destination != RUN || output.route != CS_TO_RUN))
        return CS_FILE_FAILED;
    if (destination == RUN) return cs_journal_open_dump(cs_settings.journal);
    if (destination == CHOSEN_FOLDER) return create_numbered(NULL, cs_settings.path);
    return create_numbered(cs_settings.folders.temporary, cs_file_name(cs_settings.path));
}

static void open_from(const enum destination *destination) {
    output.file = CS_FILE_FAILED;
    while (*destination && *destination != STANDARD_ERROR &&
           (output.file = open_destination(*destination)) < 0)
        destination++;
    output.destination = destination;
    output.written = 0;
}

void cs_output_open(enum cs_route route, const char *replaced) {
    output = (struct output){.route = route, .replaced = replaced};
    open_from(routes[route]);
}

static bool is_whole_in_buffer(void) { return output.total == output.buffered; }

static bool write_buffer(void) {
    const char *bytes = buffer + output.written;
    size_t size = output.buffered - output.written;
    return output.file >= 0 ? cs_os_write(output.file, bytes, size)
                            : cs_os_write_error(bytes, size);
}

void cs_output_flush(void) {
    static const enum destination nowhere = NOWHERE;
    while (*output.destination && !write_buffer()) {
        /* The start of a dump that is too long to write again is better than none. */
        if (output.file >= 0 && !is_whole_in_buffer() && *output.destination != REPLACEMENT) break;
        if (output.file >= 0) cs_os_close(output.file);
        if (output.file >= 0 && *output.destination != RUN && *output.destination != ASKER)
            cs_os_remove(path);
        open_from(is_whole_in_buffer() ? output.destination + 1 : &nowhere);
    }
    output.written = output.buffered;
}

void cs_output_add(const char *bytes, size_t size) {
    if (size > sizeof buffer - output.buffered) {
        cs_output_flush();
        output.buffered = output.written = 0;
    }
    memcpy(buffer + output.buffered, bytes, size);
    output.buffered += size;
    output.total += size;
}

size_t cs_output_size(void) { return output.total; }

/* `run` cannot read the program's standard error, and needs the dump for its report. */
static void copy_to_run(void) {
    cs_file copy =
        is_whole_in_buffer() ? cs_journal_open_dump(cs_settings.journal) : CS_FILE_FAILED;
    if (copy < 0) return;
    cs_os_write(copy, buffer, output.buffered);
    cs_journal_send_dump(cs_settings.journal, copy);
}

const char *cs_output_close(void) {
    cs_output_flush();
    enum destination destination = *output.destination;
    if (destination == RUN)
        return cs_journal_send_dump(cs_settings.journal, output.file) ? CS_HANDED_TO_RUN : NULL;
    if (destination == ASKER)
        return cs_journal_send_dump(output.replaced, output.file) ? output.replaced : NULL;
    if (output.file < 0) {
        if (output.route == CS_TO_FILE) copy_to_run();
        return destination == STANDARD_ERROR ? "-" : NULL;
    }
    cs_os_close(output.file);
    if (destination != REPLACEMENT) return path;
    if (cs_os_rename(path, output.replaced)) return output.replaced;
    cs_os_remove(path);
    return NULL;
}
