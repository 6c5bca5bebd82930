/* The syntax of a dump, as docs/dump-format.md gives it. A record is built by cs_record(), fields,
 * and cs_record_end(), and reaches the output whole or not at all. */
#pragma once

#include "base/text.h"

/* The first and the last call of a dump. The second writes the `end` record. */
void cs_records_start(void);
void cs_records_finish(void);

/* Records are dropped while they would take the dump past this many characters. */
void cs_records_limit(size_t size);
size_t cs_records_room(void);

/* Begins a record, and abandons any that was not ended. */
void cs_record(const char *name);

/* False if the record was dropped for want of room. */
bool cs_record_end(void);

/* Leaves the field out if the text is NULL or empty. The home folder becomes "~", and that of
 * another user "~user". */
void cs_field_text(const char *key, const char *text);
void cs_field_decimal(const char *key, int64_t number);
void cs_field_size(const char *key, uint64_t size);
void cs_field_hex(const char *key, uint64_t number);

/* For a value that the caller adds to the line, using only characters that need no escape. */
struct cs_text *cs_field(const char *key);

/* The same for one item of a short list, whose items are added one after another. The first opens
 * the field, so a list with no items leaves none. */
struct cs_text *cs_field_item(const char *key);

/* Opens the record's last field. When the line is long, the list goes on in a copy of the record.
 * A record whose list stays empty is dropped. */
void cs_field_list(const char *key);
bool cs_list_add(const char *item);

/* Writes a `note` record, which says what the dump lacks. It may go a little over the limit. */
void cs_note(const char *text);

/* A table of what this dump has written already, so that nothing is written twice. Given a hash of
 * the thing, it returns the place for its ID, which holds 0 until the caller sets it. NULL means
 * that no more can be remembered. */
uint32_t *cs_defined(uint64_t hash);
