/* A name is usually a constant, or is formatted from constants, numbers and data. So the program's
 * short constants are cut at their format fields, and a run of a name's words is shown if it is one
 * whole piece. A word from the middle of a constant proves nothing, as prose has them all. */
#include "capture/format/python_names.h"

#include "capture/format/characters.h"
#include "cpython/code.h"
#include "cpython/objects.h"
#include "cpython/threads.h"
#include "os/spill.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

enum { LONGEST_NAME = 80, TABLE_SIZE = 1 << 16, DEEPEST_NESTING = 4 };

/* A set of hashes: of pieces, and of the addresses of the code and modules that have been read. */
struct known {
    uint64_t hash;
    uint32_t dump_serial;
};
CS_SPILL_ARRAY(known, struct known, 256, TABLE_SIZE);
static uint32_t dump_serial;
static bool has_read_threads;

/* Returns whether the hash was there. As in the table of definitions, the first tries stay in the
 * static part. When there is no room, words are withheld that could have been shown. */
static bool look_up(uint64_t hash, bool adds) {
    enum { FIXED_TRIES = 2, TRIES = 16 };
    for (uint64_t attempt = 0; attempt < TRIES; attempt++) {
        size_t places = attempt < FIXED_TRIES ? CS_COUNT(known_fixed) : TABLE_SIZE;
        struct known *slot = cs_spill_at(&known, (size_t)((hash + attempt) % places));
        if (!slot) break;
        if (slot->dump_serial == dump_serial && slot->hash == hash) return true;
        if (slot->dump_serial == dump_serial) continue;
        if (adds) *slot = (struct known){hash, dump_serial};
        break;
    }
    return false;
}

static bool is_new(uintptr_t object) { return !look_up(cs_hash_mix('o', object), true); }

static uint64_t hash_of(const char *start, const char *end) {
    return cs_hash_bytes('p', start, (size_t)(end - start));
}

/* A piece runs from its first letter to its last. */
static void add_piece(const char *start, const char *end) {
    while (start < end && !cs_is_letter(*start)) start++;
    while (start < end && !cs_is_letter(end[-1])) end--;
    if (start < end) look_up(hash_of(start, end), true);
}

/* What follows a separator, which may open a field such as "%03d" or "{number}". */
static const char *after_separator(const char *at) {
    if (*at == '{') return at + strcspn(at, "}");
    if (*at++ != '%') return at;
    if (*at == '(') at += strcspn(at, ")");
    while (*at && !cs_is_letter(*at)) at++;
    return at + (*at != '\0');
}

static void add_pieces(const char *text, const char *separators) {
    while (*text) {
        const char *end = text + strcspn(text, separators);
        add_piece(text, end);
        text = *end ? after_separator(end) : end;
    }
}

static void add_text(uintptr_t object, const char *separators) {
    char text[LONGEST_NAME + 2];
    cs_python_text(object, text, sizeof text);
    if (strlen(text) <= LONGEST_NAME) add_pieces(text, separators);
}

static void add_code(uintptr_t code, int depth) { /* NOLINT(misc-no-recursion) */
    if (depth > DEEPEST_NESTING || !is_new(code)) return;
    add_text(cs_peek(code + layout->code_name), ".");
    uintptr_t constants = cs_peek(code + layout->code_constants);
    for (struct cs_python_entry entry = {0}; cs_python_next_item(constants, &entry);) {
        if (cs_python_is_code(entry.value))
            add_code(entry.value, depth + 1);
        else
            add_text(entry.value, "%{");
    }
}

/* A function's code follows its globals, its builtins and its two names. */
static void add_if_function(uintptr_t object, uintptr_t globals) {
    enum { FIELDS_BEFORE_CODE = 4 };
    uintptr_t fields = object + layout->object_size;
    if (cs_peek(fields) != globals || !cs_python_is_a(object, "function")) return;
    uintptr_t code = cs_peek(fields + FIELDS_BEFORE_CODE * CS_WORD);
    if (cs_python_is_code(code)) add_code(code, 0);
}

/* The function that chose the name has often returned, but is in the module of one that runs. */
static void add_module(uintptr_t globals) {
    if (!is_new(globals)) return;
    for (struct cs_python_entry global = {0}; cs_python_next_item(globals, &global);) {
        add_if_function(global.value, globals);
        if (cs_python_kind(global.value) != CS_PYTHON_CLASS) continue;
        uintptr_t members = cs_python_dict_of(global.value);
        for (struct cs_python_entry member = {0}; cs_python_next_item(members, &member);)
            add_if_function(member.value, globals);
    }
}

void cs_python_names_notice(const struct cs_python_frame *frame) {
    add_code(frame->code, 0);
    add_module(cs_python_frame_globals(frame->address));
}

static void notice_threads(void) {
    enum { DEEPEST = 1000 };
    has_read_threads = true;
    uintptr_t state;
    for (size_t i = 0; (state = cs_python_listed_thread(i)); i++) {
        struct cs_python_walk walk = cs_python_walk_from(state);
        while (walk.steps < DEEPEST && cs_python_walk_step(&walk))
            if (cs_python_frame_is_real(&walk.frame)) cs_python_names_notice(&walk.frame);
    }
}

void cs_python_names_start(void) {
    dump_serial++;
    has_read_threads = false;
    add_pieces("MainThread.Thread.Dummy.Task", "."); /* Python's own, which need no search */
}

/* The end of the longest run of words from here that is a piece; NULL if there is none. */
static const char *end_of_piece(const char *start) {
    for (const char *end = start + strlen(start); end > start; end--)
        if (cs_is_letter(end[-1]) && !cs_is_letter(*end) && look_up(hash_of(start, end), false))
            return end;
    return NULL;
}

/* Longer numbers, or more of them, may be an account, a date or an address. */
static bool has_only_small_numbers(const char *name) {
    enum { MOST_NUMBERS = 2, MOST_DIGITS = 4 };
    size_t numbers = 0, digits = 0;
    for (const char *at = name; *at; at++) {
        digits += cs_is_digit(*at);
        numbers += cs_is_digit(*at) && !cs_is_digit(at[1]);
    }
    return numbers <= MOST_NUMBERS && digits <= MOST_DIGITS;
}

/* Whatever lies between two pieces is shown whole, or not at all if it has a word. Returns whether
 * every word is shown. */
static bool add_shown(struct cs_text *shown, const char *name) {
    bool keeps_numbers = has_only_small_numbers(name), is_whole = true, has_piece = false;
    for (const char *at = name; *at;) {
        const char *start = at, *end = NULL;
        bool has_word = false, has_number = false;
        for (; *at; at++) {
            /* A letter right after a digit is the middle of a token, as in a hash. */
            bool starts_word = at == name || !(cs_is_letter(at[-1]) || cs_is_digit(at[-1]));
            if (cs_is_letter(*at) && starts_word && (end = end_of_piece(at))) break;
            has_word |= cs_is_letter(*at);
            has_number |= cs_is_digit(*at);
        }
        if (has_word || (has_number && !keeps_numbers)) {
            bool has_separator = start != name && !cs_is_digit(*start);
            cs_text_add_bytes(shown, start, has_separator);
            CS_TEXT_ADD(shown, "[...]");
            cs_text_add_bytes(shown, at - 1, *at != '\0');
        } else {
            cs_text_add_bytes(shown, start, (size_t)(at - start));
        }
        is_whole &= !has_word;
        has_piece |= end != NULL;
        if (end) cs_text_add_bytes(shown, at, (size_t)(end - at));
        if (end) at = end;
    }
    if (!has_piece) cs_text_cut(shown, 0);
    return is_whole;
}

const char *cs_shown_python_name(uintptr_t name) {
    static char storage[2 * LONGEST_NAME];
    char text[LONGEST_NAME];
    cs_python_text(name, text, sizeof text);
    struct cs_text shown = cs_text_in(storage, sizeof storage);
    if (add_shown(&shown, text) || has_read_threads) return shown.data;
    notice_threads();
    cs_text_cut(&shown, 0);
    add_shown(&shown, text);
    return shown.data;
}
