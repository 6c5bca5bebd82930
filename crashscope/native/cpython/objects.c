#include "cpython/objects.h"

#include "unwind/reader.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

/* A damaged type may be its own base, and a damaged container may claim any size. */
enum { DEEPEST_SUBCLASS = 32, MOST_ITEMS = 1 << 28 };

/* More bits of a type's flags. The last is unused before Python 3.13. */
static const uint32_t IS_INT = 1U << 24, IS_LIST = 1U << 25, IS_TUPLE = 1U << 26,
                      IS_TEXT = 1U << 28, IS_DICT = 1U << 29, IS_TYPE = 1U << 31,
                      HAS_INLINE_VALUES = 1U << 2;

static uintptr_t word_at(uintptr_t array, size_t index) { return cs_peek(array + index * CS_WORD); }

static size_t count_at(uintptr_t address) {
    size_t count = cs_peek(address);
    return count <= MOST_ITEMS ? count : 0;
}

uintptr_t cs_python_type(uintptr_t object) {
    if (!object || object % CS_WORD) return 0;
    uintptr_t type = cs_peek(object + layout->object_type);
    if (!type) return 0;
    /* The type of every metaclass leads, in a step or two, to `type`, which is its own type. */
    uintptr_t meta = cs_peek(type + layout->object_type);
    return meta && cs_type_flags(meta) & IS_TYPE &&
                   cs_peek(cs_peek(meta + layout->object_type) + layout->object_type) ==
                       cs_peek(cs_python.text_type + layout->object_type)
               ? type
               : 0;
}

void cs_python_type_name(uintptr_t object, char *name, size_t capacity) {
    uintptr_t type = cs_python_type(object);
    cs_peek_string(name, type ? cs_peek(type + layout->type_name) : 0, capacity);
}

static bool string_equals(uintptr_t address, const char *string) {
    return cs_peek_equals(address, string, strlen(string) + 1);
}

uintptr_t cs_python_is_a(uintptr_t object, const char *type_name) {
    uintptr_t type = cs_python_type(object);
    for (int depth = 0; type && depth < DEEPEST_SUBCLASS; depth++) {
        if (string_equals(cs_peek(type + layout->type_name), type_name)) return type;
        type = cs_peek(type + layout->type_base);
    }
    return 0;
}

enum cs_python_kind cs_python_kind(uintptr_t object) {
    uintptr_t type = cs_python_type(object);
    if (!type) return CS_PYTHON_NO_OBJECT;
    uint32_t flags = cs_type_flags(type);
    if (flags & IS_TEXT) return CS_PYTHON_TEXT;
    if (flags & IS_INT) return CS_PYTHON_INT;
    if (flags & IS_TUPLE) return CS_PYTHON_TUPLE;
    if (flags & IS_LIST) return CS_PYTHON_LIST;
    if (flags & IS_DICT) return CS_PYTHON_DICT;
    if (flags & IS_TYPE) return CS_PYTHON_CLASS;
    bool is_set = cs_python_is_a(object, "set") || cs_python_is_a(object, "frozenset");
    return is_set ? CS_PYTHON_SET : CS_PYTHON_OTHER;
}

/* Encodes it as UTF-8. */
static void add_character(struct cs_text *text, uint32_t character) {
    /* Python keeps a file name's undecodable bytes as lone surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        cs_text_add_char(text, (char)(character & 0xff));
        return;
    }
    int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    cs_text_add_char(text, (char)((0xff80U >> more | character >> 6 * more) & 0xff));
    while (more--) cs_text_add_char(text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static uintptr_t characters_of(uintptr_t text) {
    if (!cs_python_bits(text, layout->text_compact_bit, 1))
        return cs_peek(text + layout->text_data_pointer);
    bool ascii = cs_python_bits(text, layout->text_ascii_bit, 1);
    return text + (ascii ? layout->text_ascii_data : layout->text_compact_data);
}

void cs_python_text(uintptr_t object, char *copy, size_t capacity) {
    struct cs_text text = cs_text_in(copy, capacity);
    if (cs_python_kind(object) != CS_PYTHON_TEXT) return;
    size_t length = CS_MIN(cs_peek(object + layout->text_length), capacity - 1);
    unsigned width = CS_MIN(cs_python_bits(object, layout->text_kind_bit, 3), 4U);
    uintptr_t data = characters_of(object);
    if (cs_python_bits(object, layout->text_ascii_bit, 1)) {
        copy[cs_peek_bytes(copy, data, length)] = '\0';
        return;
    }
    struct cs_reader reader = {data, data + length * width, false};
    while (cs_reader_has_more(&reader))
        add_character(&text, (uint32_t)cs_read_unsigned(&reader, width));
}

bool cs_python_text_equals(uintptr_t object, const char *ascii) {
    size_t length = strlen(ascii);
    return cs_peek(object + layout->text_length) == length &&
           cs_python_kind(object) == CS_PYTHON_TEXT &&
           cs_python_bits(object, layout->text_ascii_bit, 1) &&
           cs_peek_equals(characters_of(object), ascii, length);
}

bool cs_python_int(uintptr_t object, int64_t *value) {
    enum { DIGIT_BITS = 30, TAG_BITS = 3, TAG_NEGATIVE = 2 };
    if (cs_python_kind(object) != CS_PYTHON_INT) return false;
    /* A signed count of digits until 3.11, and then a count above three bits of flags. */
    intptr_t header = (intptr_t)cs_peek(object + layout->object_size);
    bool tagged = layout->minor >= 12, negative = tagged ? header & TAG_NEGATIVE : header < 0;
    size_t digits = tagged     ? (size_t)header >> TAG_BITS
                    : negative ? 0 - (size_t)header
                               : (size_t)header;
    int64_t magnitude = 0;
    if (digits > 3) return false;
    while (digits--) {
        if (magnitude > INT64_MAX >> DIGIT_BITS) return false;
        magnitude = magnitude << DIGIT_BITS |
                    cs_peek32(object + layout->object_size + CS_WORD + digits * sizeof(uint32_t));
    }
    *value = negative ? -magnitude : magnitude;
    return true;
}

size_t cs_python_length(uintptr_t sequence) {
    enum cs_python_kind kind = cs_python_kind(sequence);
    if (kind != CS_PYTHON_TUPLE && kind != CS_PYTHON_LIST) return 0;
    return count_at(sequence + layout->object_size);
}

uintptr_t cs_python_item(uintptr_t sequence, size_t index) {
    if (index >= cs_python_length(sequence)) return 0;
    if (cs_python_kind(sequence) == CS_PYTHON_TUPLE)
        return word_at(sequence + layout->tuple_items, index);
    return word_at(cs_peek(sequence + layout->list_items), index);
}

/* A dict's entries follow its hash table, whose slots are as narrow as their number allows. */
static uintptr_t entries_of(uintptr_t keys) {
    uintptr_t table = keys + layout->keys_indices;
    if (!layout->keys_slot_count)
        return table + ((uintptr_t)1 << cs_peek8(keys + layout->keys_log2_index_bytes) % 32);
    size_t slots = cs_peek(keys + layout->keys_slot_count);
    return table + slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
}

/* Instances of a class share their keys, and each has only `values`. That is 0 for a plain dict. */
static bool next_pair(uintptr_t keys, uintptr_t values, struct cs_python_entry *entry) {
    if (!keys) return false;
    size_t count = count_at(keys + layout->keys_entry_count);
    if (values && layout->values_valid)
        count = CS_MIN(count, cs_peek8(values + layout->values_capacity));
    /* An entry is a hash, a key and a value. From 3.11 it has no hash if all the keys are text. */
    size_t words = layout->keys_kind && cs_peek8(keys + layout->keys_kind) ? 2 : 3;
    uintptr_t entries = entries_of(keys);
    while (entry->next < count) {
        size_t index = entry->next++, end = (index + 1) * words;
        entry->key = word_at(entries, end - 2);
        entry->value =
            values ? word_at(values + layout->values_items, index) : word_at(entries, end - 1);
        if (entry->key && entry->value) return true;
        if (!cs_readable(entries + (end - 1) * CS_WORD)) break;
    }
    return false;
}

static bool next_in_dict(uintptr_t dict, struct cs_python_entry *entry) {
    return next_pair(cs_peek(dict + layout->dict_keys), cs_peek(dict + layout->dict_values), entry);
}

/* A slot is a key and its hash, which is -1 where the key was removed. */
static bool next_in_set(uintptr_t set, struct cs_python_entry *entry) {
    size_t last = count_at(set + layout->set_mask);
    while (entry->next <= last) {
        uintptr_t slot = cs_peek(set + layout->set_table) + entry->next++ * 2 * CS_WORD;
        if (!cs_readable(slot)) break;
        entry->value = word_at(slot, 0);
        if (entry->value && word_at(slot, 1) != UINTPTR_MAX) return true;
    }
    return false;
}

bool cs_python_next_item(uintptr_t container, struct cs_python_entry *entry) {
    enum cs_python_kind kind = cs_python_kind(container);
    if (kind == CS_PYTHON_DICT) return next_in_dict(container, entry);
    if (kind == CS_PYTHON_SET) return next_in_set(container, entry);
    entry->value = cs_python_item(container, entry->next++);
    return entry->value;
}

/* The named fields of a type and its bases: `__slots__`, and the members of a type written in C. */
static bool next_member(uintptr_t object, struct cs_python_entry *entry) {
    enum { NAME, KIND, OFFSET, WORDS = 5, OBJECT = 6, OPTIONAL_OBJECT = 16, MOST_MEMBERS = 1024 };
    for (; entry->type && entry->depth < DEEPEST_SUBCLASS; entry->depth++) {
        uintptr_t members = cs_peek(entry->type + layout->type_members);
        while (members && entry->next < MOST_MEMBERS) {
            uintptr_t member = members + entry->next++ * WORDS * CS_WORD;
            uint32_t kind = cs_peek32(member + KIND * CS_WORD);
            if (!(entry->member_name = word_at(member, NAME))) break;
            if (kind != OBJECT && kind != OPTIONAL_OBJECT) continue;
            if ((entry->value = cs_peek(object + word_at(member, OFFSET)))) return true;
        }
        entry->type = cs_peek(entry->type + layout->type_base);
        entry->next = 0;
    }
    entry->member_name = 0;
    return false;
}

/* The values of an instance whose dict has not been made, or 0. Each version has moved them. */
static uintptr_t values_of(uintptr_t object, uintptr_t type) {
    if (!layout->managed_dict || !(cs_type_flags(type) & CS_MANAGED_DICT)) return 0;
    uintptr_t dict_slot = object - (uint16_t)-layout->managed_dict;
    if (layout->minor == 11) return cs_peek(dict_slot - CS_WORD);
    if (layout->minor == 12) return cs_peek(dict_slot) & 1 ? cs_peek(dict_slot) + 1 : 0;
    uintptr_t values = object + cs_peek(type + layout->type_basic_size);
    return cs_type_flags(type) & HAS_INLINE_VALUES && cs_peek8(values + layout->values_valid)
               ? values
               : 0;
}

uintptr_t cs_python_dict_of(uintptr_t object) {
    uintptr_t type = cs_python_type(object);
    if (!type) return 0;
    intptr_t offset = (intptr_t)cs_peek(type + layout->type_dict_offset);
    if (layout->managed_dict && cs_type_flags(type) & CS_MANAGED_DICT) {
        offset = layout->managed_dict;
    } else if (offset < 0) { /* it counts from the end of an object of variable size */
        intptr_t items = (intptr_t)cs_peek(object + layout->object_size);
        size_t size = cs_peek(type + layout->type_basic_size) +
                      (size_t)(items < 0 ? -items : items) * cs_peek(type + layout->type_item_size);
        offset += (intptr_t)((size + CS_WORD - 1) & -CS_WORD);
    }
    uintptr_t dict = offset ? cs_peek(object + (uintptr_t)offset) : 0;
    return cs_python_kind(dict) == CS_PYTHON_DICT ? dict : 0;
}

bool cs_python_next_attribute(uintptr_t object, struct cs_python_entry *entry) {
    uintptr_t type = cs_python_type(object);
    if (!type) return false;
    if (!entry->depth && !entry->type) entry->type = type;
    if (next_member(object, entry)) return true;
    uintptr_t values = values_of(object, type), dict = cs_python_dict_of(object);
    if (values) return next_pair(cs_peek(type + layout->type_shared_keys), values, entry);
    return dict && next_in_dict(dict, entry);
}

/* 3.10 names a frame's plain variables, its cells and its free variables in a tuple each. */
static uintptr_t local_name(uintptr_t code, size_t index) {
    const uint16_t tuples[] = {layout->code_local_names, layout->code_cell_names,
                               layout->code_free_names};
    for (size_t i = 0; i < CS_COUNT(tuples) && tuples[i]; i++) {
        uintptr_t names = cs_peek(code + tuples[i]);
        if (index < cs_python_length(names)) return cs_python_item(names, index);
        index -= cs_python_length(names);
    }
    return 0;
}

size_t cs_python_local_count(uintptr_t code) {
    size_t count = cs_python_length(cs_peek(code + layout->code_local_names));
    if (!layout->code_cell_names) return count;
    return count + cs_python_length(cs_peek(code + layout->code_cell_names)) +
           cs_python_length(cs_peek(code + layout->code_free_names));
}

uintptr_t cs_python_frame_slot(uintptr_t frame, size_t index) {
    enum { FLAGS = 3, SMALL_INT = 3 }; /* in the low bits, from 3.14 */
    uintptr_t reference = word_at(frame + layout->frame_locals, index);
    return (reference & FLAGS) == SMALL_INT ? 0 : reference & ~(uintptr_t)FLAGS;
}

uintptr_t cs_python_suspended_frame(uintptr_t generator) {
    uintptr_t frame = generator + layout->generator_frame, owner = generator;
    if (layout->minor == 10) owner = frame = cs_peek(frame);
    return (int8_t)cs_peek8(owner + layout->generator_state) < layout->state_executing ? frame : 0;
}

size_t cs_python_slots_in_use(uintptr_t frame) {
    uintptr_t top = frame + layout->frame_stack_top;
    if (layout->minor >= 14) return (cs_peek(top) - frame - layout->frame_locals) / CS_WORD;
    return cs_peek32(top) +
           (layout->minor == 10 ? cs_python_local_count(cs_python_frame_code(frame)) : 0);
}

bool cs_python_next_local(uintptr_t frame, struct cs_python_entry *entry) {
    while ((entry->key = local_name(cs_python_frame_code(frame), entry->next))) {
        entry->value = cs_python_frame_slot(frame, entry->next++);
        if (cs_python_is_a(entry->value, "cell"))
            entry->value = cs_peek(entry->value + layout->object_size);
        if (entry->value) return true;
    }
    return false;
}

void cs_python_entry_name(const struct cs_python_entry *entry, char *name, size_t capacity) {
    if (entry->member_name)
        cs_peek_string(name, entry->member_name, capacity);
    else
        cs_python_text(entry->key, name, capacity);
}

static bool is_named(const struct cs_python_entry *entry, const char *name) {
    return entry->member_name ? string_equals(entry->member_name, name)
                              : cs_python_text_equals(entry->key, name);
}

uintptr_t cs_python_lookup(uintptr_t dict, const char *key) {
    for (struct cs_python_entry entry = {0}; cs_python_next_item(dict, &entry);)
        if (is_named(&entry, key)) return entry.value;
    return 0;
}

uintptr_t cs_python_attribute(uintptr_t object, const char *name) {
    for (struct cs_python_entry entry = {0}; cs_python_next_attribute(object, &entry);)
        if (is_named(&entry, name)) return entry.value;
    return 0;
}

uintptr_t cs_python_local(uintptr_t frame, const char *name) {
    for (struct cs_python_entry entry = {0}; cs_python_next_local(frame, &entry);)
        if (is_named(&entry, name)) return entry.value;
    return 0;
}

uintptr_t cs_python_main_interpreter(void) {
    /* A new interpreter goes to the front of the list, so the main one is last. */
    uintptr_t interpreter = cs_peek(cs_python.runtime + layout->runtime_interpreters);
    for (int seen = 0; seen < CS_MOST_INTERPRETERS; seen++) {
        uintptr_t next = cs_peek(interpreter + layout->interpreter_next);
        if (!next) break;
        interpreter = next;
    }
    return interpreter;
}

uintptr_t cs_python_modules(void) {
    uintptr_t modules = cs_peek(cs_python_main_interpreter() + layout->interpreter_modules);
    return cs_python_kind(modules) == CS_PYTHON_DICT ? modules : 0;
}

uintptr_t cs_python_global(const char *module, const char *name) {
    return cs_python_attribute(cs_python_lookup(cs_python_modules(), module), name);
}
