#include "capture/format/output.h"

#include "base/text.h"
#include "os/os.h"
#include "state/settings.h"

enum destination { REPLACEMENT, CHOSEN_FOLDER, TEMPORARY_FOLDER, STANDARD_ERROR, NOWHERE };

static char buffer[64 << 10];
static char path[2 * CS_PATH_SIZE];

static struct output {
    enum destination destination;
    cs_file file;
    const char *replaced;
    bool is_snapshot;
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
        if (output.is_snapshot && !output.replaced) {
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

static void open_from(enum destination destination) {
    output.file = CS_FILE_FAILED;
    if (destination == REPLACEMENT && (output.file = create_replacement()) < 0)
        destination = NOWHERE;
    if (destination == CHOSEN_FOLDER && (output.file = create_numbered(NULL, cs_settings.path)) < 0)
        destination = TEMPORARY_FOLDER;
    if (destination == TEMPORARY_FOLDER &&
        (output.file =
             create_numbered(cs_settings.folders.temporary, cs_file_name(cs_settings.path))) < 0)
        destination = STANDARD_ERROR;
    if (destination == STANDARD_ERROR && output.is_snapshot) destination = NOWHERE;
    output.destination = destination;
    output.written = 0;
}

void cs_output_open(const char *replaced, bool is_snapshot) {
    output = (struct output){.replaced = replaced, .is_snapshot = is_snapshot};
    open_from(replaced                             ? REPLACEMENT
              : strcmp(cs_settings.path, "-") == 0 ? STANDARD_ERROR
                                                   : CHOSEN_FOLDER);
}

static bool write_buffer(void) {
    const char *bytes = buffer + output.written;
    size_t size = output.buffered - output.written;
    return output.file >= 0 ? cs_os_write(output.file, bytes, size)
                            : cs_os_write_error(bytes, size);
}

void cs_output_flush(void) {
    while (output.destination != NOWHERE && !write_buffer()) {
        bool can_restart = output.total == output.buffered && output.destination != REPLACEMENT;
        /* The start of a dump that is too long to write again is better than none. */
        if (output.file >= 0 && !can_restart && output.destination != REPLACEMENT) break;
        if (output.file >= 0) {
            cs_os_close(output.file);
            cs_os_remove(path);
        }
        open_from(can_restart ? output.destination + 1 : NOWHERE);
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

const char *cs_output_close(void) {
    cs_output_flush();
    if (output.file < 0) return output.destination == STANDARD_ERROR ? "-" : NULL;
    cs_os_close(output.file);
    if (output.destination != REPLACEMENT) return path;
    if (cs_os_rename(path, output.replaced)) return output.replaced;
    cs_os_remove(path);
    return NULL;
}
