#include "target/linux/mappings.h"

#include "base/text.h"

/* "START-END rw-p OFFSET DEVICE INODE   PATH" */
void cs_mappings_add_line(char *text) {
    const char *line = text;
    static const char deleted[] = " (deleted)";
    struct cs_mapping mapping = {.start = (uintptr_t)cs_parse_number(&line, 16)};
    if (*line++ != '-') return;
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
    if (mapping.deleted) text[strlen(text) - strlen(deleted)] = '\0';
    mapping.path = line;
    cs_mappings_add(mapping);
}
