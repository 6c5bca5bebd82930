#include "target/linux/mappings.h"

#include "base/text.h"
#include "os/os.h"

static void read_list(const char *path) {
    static char buffer[4 * CS_PATH_SIZE];
    cs_file file = cs_os_open(path);
    if (file < 0) return;
    for (size_t kept = 0, count; (count = cs_os_read(file, buffer + kept, sizeof buffer - kept));) {
        char *line = buffer, *end = buffer + kept + count;
        for (char *line_end; (line_end = memchr(line, '\n', (size_t)(end - line)));
             line = line_end + 1) {
            *line_end = '\0';
            cs_mappings_add_line(line);
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    cs_os_close(file);
}

void cs_mappings_collect(void) {
    cs_mappings_clear();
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
