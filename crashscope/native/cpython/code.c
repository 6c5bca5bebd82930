#include "cpython/code.h"

#include "cpython/objects.h"
#include "unwind/reader.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

bool cs_python_is_code(uintptr_t object) {
    return object && cs_peek(object + layout->object_type) == cs_python.code_type;
}

void cs_python_code_names(uintptr_t code, struct cs_python_names *names) {
    cs_python_text(cs_peek(code + layout->code_file), names->file, sizeof names->file);
    cs_python_text(cs_peek(code + layout->code_name), names->function, sizeof names->function);
}

/* One entry of a line table. */
struct span {
    uint32_t instructions, line_change;
    bool has_line;
};

/* 3.10: pairs of a length in bytes and a signed change of line. */
static struct span read_pair(struct cs_reader *table) {
    enum { NO_LINE = -128 };
    uint32_t instructions = cs_read_byte(table) / 2U;
    int32_t change = (int32_t)cs_read_signed(table, 1);
    return (struct span){instructions, change == NO_LINE ? 0 : (uint32_t)change, change != NO_LINE};
}

static uint32_t read_signed_varint(struct cs_reader *table) {
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        uint8_t byte = cs_read_byte(table);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64)) break;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* Since 3.11: only an entry's first byte has its top bit set, and holds its form and length. */
static struct span read_location(struct cs_reader *table) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };
    unsigned first = cs_peek8(table->at++), form = first >> 3 & 15;
    struct span span = {(first & 7) + 1, 0, form != NO_LOCATION};
    if (form == NO_COLUMNS || form == LONG)
        span.line_change = read_signed_varint(table);
    else if (form >= ONE_LINE && form < NO_COLUMNS)
        span.line_change = form - ONE_LINE;
    while (cs_reader_has_more(table) && !(cs_peek8(table->at) & 0x80)) table->at++;
    return span;
}

size_t cs_python_line_table_size(uintptr_t code) {
    enum { LARGEST = 64 << 20 }; /* a larger size is taken for damage */
    uintptr_t bytes = cs_peek(code + layout->code_lines),
              size = cs_peek(bytes + layout->bytes_size);
    return size <= LARGEST && cs_readable(bytes + layout->bytes_data + size) ? size : 0;
}

uint32_t cs_python_seek_line(uintptr_t code, struct cs_line_cursor *cursor, intptr_t instruction,
                             size_t limit) {
    uint32_t first_line = cs_peek32(code + layout->code_first_line);
    if (instruction < 0) return first_line;
    uintptr_t start = cs_peek(code + layout->code_lines) + layout->bytes_data;
    struct cs_line_cursor at = *cursor; /* a copy can stay in registers */
    struct cs_reader table = {start + at.offset, start + cs_python_line_table_size(code), false};
    uint32_t line = 0;
    while (cs_reader_has_more(&table) && at.offset < limit) {
        struct span span = layout->code_bytecode ? read_location(&table) : read_pair(&table);
        if (at.instruction + span.instructions > (uintptr_t)instruction) {
            if (span.has_line) line = first_line + at.lines_passed + span.line_change;
            break;
        }
        at = (struct cs_line_cursor){(uint32_t)(table.at - start),
                                     at.instruction + span.instructions,
                                     at.lines_passed + span.line_change};
    }
    *cursor = at;
    return line;
}

uint32_t cs_python_code_line(uintptr_t code, intptr_t instruction) {
    return cs_python_seek_line(code, &(struct cs_line_cursor){0}, instruction, SIZE_MAX);
}
