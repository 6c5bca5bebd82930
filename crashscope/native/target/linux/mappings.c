#include "target/mappings.h"

#include "base/text.h"
#include "os/os.h"

struct cs_mapping cs_mappings[1 << 16]; /* the kernel's default limit */
size_t cs_mapping_count;

static char paths[256 << 10];
static size_t paths_used;

static const char *keep_path(const char *path, size_t length) {
    const char *last = cs_mapping_count ? cs_mappings[cs_mapping_count - 1].path : "";
    if (strncmp(last, path, length) == 0 && !last[length]) return last;
    if (!length || length >= sizeof paths - paths_used) return "";
    char *kept = memcpy(paths + paths_used, path, length);
    kept[length] = '\0';
    paths_used += length + 1;
    return kept;
}

/* "START-END rw-p OFFSET DEVICE INODE   PATH" */
static void add_mapping(const char *line) {
    static const char deleted[] = " (deleted)";
    struct cs_mapping mapping = {.start = (uintptr_t)cs_parse_number(&line, 16)};
    if (*line++ != '-' || cs_mapping_count == CS_COUNT(cs_mappings)) return;
    mapping.end = (uintptr_t)cs_parse_number(&line, 16);
    if (strlen(line) < 5) return;
    memcpy(mapping.access, line + 1, 4);
    line += 5;
    mapping.offset = cs_parse_number(&line, 16);
    line += strspn(line, " ");
    line += strcspn(line, " ");
    cs_parse_number(&line, 10);
    line += strspn(line, " ");
    mapping.deleted = cs_ends_with(line, deleted);
    mapping.path = keep_path(line, strlen(line) - (mapping.deleted ? strlen(deleted) : 0));
    /* A running program changes the list while we read it. */
    if (!cs_mapping_count || cs_mappings[cs_mapping_count - 1].end <= mapping.start)
        cs_mappings[cs_mapping_count++] = mapping;
}

static void read_list(const char *path) {
    static char buffer[4 * CS_PATH_SIZE];
    cs_file file = cs_os_open(path);
    if (file < 0) return;
    for (size_t kept = 0, count; (count = cs_os_read(file, buffer + kept, sizeof buffer - kept));) {
        char *line = buffer, *end = buffer + kept + count;
        for (char *line_end; (line_end = memchr(line, '\n', (size_t)(end - line)));
             line = line_end + 1) {
            *line_end = '\0';
            add_mapping(line);
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    cs_os_close(file);
}

void cs_mappings_read(void) {
    cs_mapping_count = paths_used = 0;
    /* Only this name is known to emulators. It lists nothing once the main thread has ended. */
    read_list("/proc/self/maps");
    if (!cs_mapping_count) read_list("/proc/thread-self/maps");
}

bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size) {
    /* This name reaches even a deleted file, but only with privileges. */
    CS_TEXT(link, 80);
    CS_TEXT_ADD(&link, "/proc/self/map_files/");
    cs_text_add_hex(&link, mapping->start, 1);
    cs_text_add_char(&link, '-');
    cs_text_add_hex(&link, mapping->end, 1);
    struct cs_file_info info;
    if (mapping->path[0] != '/' ||
        !cs_os_file_info(mapping->deleted ? link.data : mapping->path, &info))
        return false;
    *size = info.size;
    return true;
}

void cs_mappings_read_early(void) {}
