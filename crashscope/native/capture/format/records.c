#include "capture/format/records.h"

#include "capture/format/output.h"
#include "os/os.h"
#include "os/spill.h"
#include "state/settings.h"
#include "target/target.h"

enum {
    LONG_LINE = 160,     /* a list is broken here, so that a line that a log cuts loses little */
    LONGEST_TEXT = 1024, /* so that no one field uses up a section's room */
    FEW_DEFINITIONS = 1 << 11, /* enough for a crash */
    DEFINITIONS = 1 << 17,     /* enough for a heap profile */
};

static char line_storage[16 << 10];
static struct cs_text line;
static size_t list_start; /* 0 unless a list is open */
static const char *last_key;
static size_t limit;
static uint32_t process, record_count, dump_serial;

struct definition {
    uint64_t hash;
    uint32_t id, dump_serial;
};
CS_SPILL_ARRAY(definitions, struct definition, FEW_DEFINITIONS, DEFINITIONS);

void cs_records_start(void) {
    process = cs_target_process_id();
    record_count = 0;
    limit = SIZE_MAX;
    dump_serial++;
}

void cs_records_finish(void) {
    limit = SIZE_MAX;
    cs_record("end");
    cs_field_decimal("records", record_count + 1);
    cs_record_end();
}

void cs_records_limit(size_t size) { limit = size; }

size_t cs_records_room(void) { return limit - CS_MIN(limit, cs_output_size()); }

void cs_record(const char *name) {
    line = cs_text_in(line_storage, sizeof line_storage);
    list_start = 0;
    last_key = NULL;
    CS_TEXT_ADD(&line, "cs");
    cs_text_add_decimal(&line, process);
    CS_TEXT_ADD(&line, " ", name);
}

bool cs_record_end(void) {
    if (line.length == list_start) return true;
    CS_TEXT_ADD(&line, " ;\n");
    if (line.length > cs_records_room()) return false;
    cs_output_add(line.data, line.length);
    record_count++;
    return true;
}

static bool is_name_character(char character) {
    return (character >= '0' && character <= '9') || (character >= 'a' && character <= 'z') ||
           (character >= 'A' && character <= 'Z') || character == '_' || character == '-' ||
           character == '.';
}

/* What follows the first of these folders that starts here, or NULL. */
static const char *after_any(const char *at, char (*folders)[CS_PATH_SIZE], size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *rest = cs_after_path(at, folders[i]);
        if (rest && rest != at && !is_name_character(*rest)) return rest;
    }
    return NULL;
}

/* Other users' homes are known by the folder that they are in. */
static const char *after_usual_home(const char *at) {
    static const char *const parents[] = {"/home/", "/var/home/", "/export/home/", "/Users/",
                                          "/mnt/c/Users/"};
    bool has_drive = is_name_character(at[0]) && at[1] == ':';
    for (size_t i = 0; i < CS_COUNT(parents); i++) {
        const char *name = cs_after_path(has_drive ? at + 2 : at, parents[i]);
        size_t length = name ? strcspn(name, "/\\") : 0;
        /* A container may keep its program directly in /home. */
        if (length &&
            (name[length] || !cs_os_file_info(cs_target_file(at), &(struct cs_file_info){0})))
            return name + length;
    }
    return NULL;
}

/* If a home folder starts here, writes what stands for it and returns what follows it. */
static const char *replace_home(const char *at) {
    const char *own = after_any(at, cs_settings.folders.homes, CS_COUNT(cs_settings.folders.homes));
    const char *other = after_any(at, cs_settings.folders.invokers_homes,
                                  CS_COUNT(cs_settings.folders.invokers_homes));
    if (!other) other = after_usual_home(at);
    if (own && (!other || own >= other)) other = NULL;
    if (own || other) CS_TEXT_ADD(&line, other ? "~user" : "~");
    return other ? other : own;
}

static void add_escaped(const char *text) {
    for (const char *at = text; *at && at < text + LONGEST_TEXT;) {
        const char *rest = at == text || !is_name_character(at[-1]) ? replace_home(at) : NULL;
        if (rest) {
            at = rest;
        } else if (is_name_character(*at) || strchr("/:+~", *at)) {
            cs_text_add_char(&line, *at++);
        } else {
            static const char digits[] = "0123456789ABCDEF";
            unsigned byte = (unsigned char)*at++;
            cs_text_add_bytes(&line, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
        }
    }
}

struct cs_text *cs_field(const char *key) {
    CS_TEXT_ADD(&line, " ", key, "=");
    last_key = key;
    return &line;
}

struct cs_text *cs_field_item(const char *key) {
    if (!last_key || strcmp(key, last_key) != 0) return cs_field(key);
    cs_text_add_char(&line, ',');
    return &line;
}

void cs_field_text(const char *key, const char *text) {
    if (!text || !*text) return;
    cs_field(key);
    add_escaped(text);
}

void cs_field_decimal(const char *key, int64_t number) {
    cs_text_add_decimal(cs_field(key), number);
}

void cs_field_size(const char *key, uint64_t size) {
    if (size > INT64_MAX)
        cs_field_hex(key, size);
    else
        cs_field_decimal(key, (int64_t)size);
}

void cs_field_hex(const char *key, uint64_t number) {
    CS_TEXT_ADD(cs_field(key), "0x");
    cs_text_add_hex(&line, number, 1);
}

void cs_field_list(const char *key) { list_start = cs_field(key)->length; }

bool cs_list_add(const char *item) {
    bool written = true;
    if (line.length > list_start + LONG_LINE) {
        written = cs_record_end();
        cs_text_cut(&line, list_start);
    }
    if (line.length > list_start) cs_text_add_char(&line, ',');
    add_escaped(item);
    return written;
}

void cs_note(const char *text) {
    enum { ALLOWANCE = 200 }; /* a note often says that the limit was reached */
    size_t strict = limit;
    limit = CS_MAX(limit, cs_output_size() + ALLOWANCE);
    cs_record("note");
    cs_field_text("text", text);
    cs_record_end();
    limit = strict;
}

/* A hash table with linear probing. The first tries stay in its static part, which a crash dump
 * does not fill. */
uint32_t *cs_defined(uint64_t hash) {
    enum { FIXED_TRIES = 8, TRIES = 40 };
    for (uint64_t attempt = 0; attempt < TRIES; attempt++) {
        size_t places = attempt < FIXED_TRIES ? FEW_DEFINITIONS : DEFINITIONS;
        struct definition *slot = cs_spill_at(&definitions, (size_t)((hash + attempt) % places));
        if (!slot) break;
        if (slot->dump_serial != dump_serial) *slot = (struct definition){hash, 0, dump_serial};
        if (slot->hash == hash) return &slot->id;
    }
    return NULL;
}
