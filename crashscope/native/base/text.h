/* Building and parsing text with no stdio and no locale. What does not fit is cut off. */
#pragma once

#include "base/base.h"

/* A string that is being built in fixed storage. `data` always ends in a NUL. */
struct cs_text {
    char *data;
    size_t length, capacity;
};

/* Declares an empty text with `size` bytes of storage on the stack. */
#define CS_TEXT(name, size)                                                                        \
    char name##_storage[size];                                                                     \
    struct cs_text name = cs_text_in(name##_storage, size)

/* Adds any number of strings. */
#define CS_TEXT_ADD(text, ...) cs_text_add_all(text, (const char *const[]){__VA_ARGS__, NULL})

struct cs_text cs_text_in(char *storage, size_t capacity);
void cs_text_cut(struct cs_text *text, size_t length);
void cs_text_add_char(struct cs_text *text, char character);
void cs_text_add_bytes(struct cs_text *text, const char *bytes, size_t size);
void cs_text_add_all(struct cs_text *text, const char *const *strings);
void cs_text_add_decimal(struct cs_text *text, int64_t number);
void cs_text_add_hex(struct cs_text *text, uint64_t number, int least_digits);

void cs_copy_string(char *copy, const char *string, size_t capacity);
bool cs_starts_with(const char *string, const char *prefix);
bool cs_ends_with(const char *string, const char *suffix);

/* Paths may come with either of the system's separators, and are written with "/". */
const char *cs_file_name(const char *path);
void cs_text_add_path(struct cs_text *text, const char *path);

/* What follows the prefix, or NULL if the file system would not take the path to start with it. */
const char *cs_after_path(const char *path, const char *prefix);

/* Reads a number after any spaces and "0x", and moves the cursor past it. */
uint64_t cs_parse_number(const char **cursor, unsigned base);

/* Adds a string with "?" for each control character, for a terminal. */
void cs_text_add_printable(struct cs_text *text, const char *string);
