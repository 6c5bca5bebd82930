#include "base/text.h"

static const char digits[] = "0123456789abcdef";

struct cs_text cs_text_in(char *storage, size_t capacity) {
    storage[0] = '\0';
    return (struct cs_text){storage, 0, capacity};
}

void cs_text_cut(struct cs_text *text, size_t length) {
    text->length = CS_MIN(length, text->length);
    text->data[text->length] = '\0';
}

void cs_text_add_char(struct cs_text *text, char character) {
    if (text->length + 1 == text->capacity) return;
    text->data[text->length++] = character;
    text->data[text->length] = '\0';
}

void cs_text_add_bytes(struct cs_text *text, const char *bytes, size_t size) {
    size = CS_MIN(size, text->capacity - 1 - text->length);
    memcpy(text->data + text->length, bytes, size);
    text->length += size;
    text->data[text->length] = '\0';
}

void cs_text_add_all(struct cs_text *text, const char *const *strings) {
    for (; *strings; strings++) cs_text_add_bytes(text, *strings, strlen(*strings));
}

static void add_digits(struct cs_text *text, uint64_t number, unsigned base, int least_digits) {
    char reversed[24];
    int count = 0;
    for (; number || count < least_digits; number /= base)
        reversed[count++] = digits[number % base];
    while (count) cs_text_add_char(text, reversed[--count]);
}

void cs_text_add_decimal(struct cs_text *text, int64_t number) {
    if (number < 0) cs_text_add_char(text, '-');
    add_digits(text, number < 0 ? 0 - (uint64_t)number : (uint64_t)number, 10, 1);
}

void cs_text_add_hex(struct cs_text *text, uint64_t number, int least_digits) {
    add_digits(text, number, 16, least_digits);
}

void cs_copy_string(char *copy, const char *string, size_t capacity) {
    struct cs_text text = cs_text_in(copy, capacity);
    CS_TEXT_ADD(&text, string);
}

bool cs_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool cs_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

const char *cs_file_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && cs_path_char(name[-1]) != '/') name--;
    return name;
}

void cs_text_add_path(struct cs_text *text, const char *path) {
    for (; *path; path++) cs_text_add_char(text, cs_path_char(*path));
}

const char *cs_after_path(const char *path, const char *prefix) {
    for (; *prefix; path++, prefix++)
        if (cs_folded_path_char(*path) != cs_folded_path_char(*prefix)) return NULL;
    return path;
}

uint64_t cs_parse_number(const char **cursor, unsigned base) {
    const char *at = *cursor;
    uint64_t number = 0;
    while (*at == ' ') at++;
    if (cs_starts_with(at, "0x")) at += 2;
    for (const char *digit; (digit = memchr(digits, *at, base)); at++)
        number = number * base + (uint64_t)(digit - digits);
    *cursor = at;
    return number;
}

void cs_text_add_printable(struct cs_text *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += is_c1;
        cs_text_add_char(text, (char)(is_c1 || *at < ' ' || *at == 0x7f ? '?' : *at));
    }
}
