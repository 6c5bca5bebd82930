/* The syntax of a dump, as docs/dump-format.md gives it. A record is built by cs_record(), fields,
 * and cs_record_end(), and reaches the output whole or not at all. */
#pragma once

#include "base/text.h"

void cs_records_start(void);
void cs_records_finish(void);

/* Records are dropped while they would take the dump past this many characters. */
void cs_records_limit(size_t size);
size_t cs_records_room(void);

void cs_record(const char *name);
bool cs_record_end(void);

/* Leaves the field out if the text is NULL or empty. The home folder becomes "~", and that of
 * another user "~user". */
void cs_field_text(const char *key, const char *text);
void cs_field_decimal(const char *key, int64_t number);
void cs_field_size(const char *key, uint64_t size);
void cs_field_hex(const char *key, uint64_t number);

/* For a value that the caller adds to the line, using only characters that need no escape. */
struct cs_text *cs_field(const char *key);

/* Opens the record's last field. When the line is long, the list goes on in a copy of the record.
 * A record whose list stays empty is dropped. */
void cs_field_list(const char *key);
bool cs_list_add(const char *item);

void cs_note(const char *text);

/* IDs for what the dump has defined already, by a hash of it. A slot holds 0 until it is set; NULL
 * means that no more can be remembered. */
uint32_t *cs_defined(uint64_t hash);
