/* Reading a library's version from the text that it would print. */
#include "target/memory.h"
#include "target/modules.h"

static bool is_digit_at(uintptr_t address) { return (unsigned)(cs_peek8(address) - '0') <= 9; }

/* Returns the address of the digit, or 0. The prefix must not continue another number. */
static uintptr_t find_number_after(const char *prefix, uintptr_t start, uintptr_t end) {
    size_t length = strlen(prefix);
    for (uintptr_t at = start; at + length < end; at++)
        if (cs_peek8(at) == (uint8_t)*prefix && cs_peek_equals(at, prefix, length) &&
            is_digit_at(at + length) && !is_digit_at(at - 1) && cs_peek8(at - 1) != '.')
            return at + length;
    return 0;
}

bool cs_module_add_version_after(const struct cs_module *module, const char *prefix,
                                 struct cs_text *text) {
    uintptr_t at = 0, start, end;
    for (size_t i = 0; !at && i < module->header_count; i++)
        if (cs_module_constants(module, i, &start, &end) && cs_readable(start))
            at = find_number_after(prefix, start, end);
    if (!at) return false;
    for (; is_digit_at(at) || (cs_peek8(at) == '.' && is_digit_at(at + 1)); at++)
        cs_text_add_char(text, (char)cs_peek8(at));
    return true;
}
