/* A process holds megabytes of constants, in which any short piece of a secret occurs by chance. So
 * a match counts only if it is long, or is a whole string literal of the kind that messages are
 * built from. And a word is shown whole or not at all.
 *
 * The text is indexed by each run of four bytes, and one pass over the constants of each module
 * then marks the bytes of the text that match. */
#include "capture/format/constant_text.h"

#include "capture/format/characters.h"
#include "capture/format/records.h"
#include "os/os.h"
#include "target/memory.h"
#include "target/modules.h"
#include "target/target.h"
#include "unwind/tables.h"
#include "unwind/walk.h"

enum {
    SHORTEST_MATCH = 4,  /* what fits the 32 bits by which the text is indexed */
    SHORTEST_PHRASE = 8, /* shorter literals, such as " and ", occur in anyone's prose */
    LONG_MATCH = 15,     /* also the length to which Linux cuts a thread's name */
    PAGE = 4096,
    /* Libraries can hold gigabytes of constants. What is not found in time is left out. */
    MESSAGE_LIMIT_MS = 700,
    ALL_NAMES_LIMIT_MS = 300,
};

/* What is known of each byte. A connective is a short literal, such as " at ". It could match by
 * chance, so it is shown only between parts that are shown themselves. */
enum mark { UNKNOWN, CONNECTIVE, CONSTANT };

static struct search {
    const char *text;
    size_t length;
    enum cs_text_kind kind;
    uint64_t deadline_ms;
    uint8_t marks[CS_LONGEST_MESSAGE];
    /* Chains of the positions, counted from 1, whose next SHORTEST_MATCH bytes have one hash. */
    uint16_t first[1 << 13], next[CS_LONGEST_MESSAGE];
} search;

/* A range of memory, whose characters are `width` bytes apart. */
struct range {
    uintptr_t start, end;
    unsigned width;
    bool is_machine_code;
};

static const struct cs_fault *crash;
static uint64_t spent_on_names_ms;

void cs_constant_text_start(const struct cs_fault *fault) {
    crash = fault;
    spent_on_names_ms = 0;
}

static bool is_letter_or_underscore(char byte) { return cs_is_letter(byte) || byte == '_'; }
static bool is_in_word(char byte) { return cs_is_digit(byte) || is_letter_or_underscore(byte); }
static bool is_one_of(char byte, const char *set) { return byte && strchr(set, byte); }

static void mark(size_t start, size_t end, enum mark as) {
    for (; start < end; start++) search.marks[start] = CS_MAX(search.marks[start], (uint8_t)as);
}

/* Whether this is the whole text, or a whole field of the C library's
 * "FILE:LINE: FUNCTION: Assertion `X' failed". */
static bool is_field(size_t start, size_t end) {
    const char *text = search.text;
    if (search.kind != CS_LIBC_MESSAGE) return !start && !text[end];
    return (!start || text[start - 1] == '`' ||
            (start > 1 && !memcmp(text + start - 2, ": ", 2))) &&
           (!text[end] || text[end] == ':' || cs_starts_with(text + end, "' failed"));
}

static char character_at(const struct range *range, uintptr_t address) {
    return (char)(cs_within(address, range->start, range->end) ? cs_peek8(address) : 0);
}

/* Whether a literal may start at this address, or the part of a format string that follows a
 * conversion such as "%s" or "{}". */
static bool starts_literal(const struct range *range, uintptr_t address) {
    enum { LONGEST_CONVERSION = 6 };
    char before = character_at(range, address - range->width);
    if (before < ' ' || before > '~' || before == '}') return true;
    for (uintptr_t back = 2; back <= LONGEST_CONVERSION && is_letter_or_underscore(before); back++)
        if (character_at(range, address - back * range->width) == '%') return true;
    return false;
}

/* The text from `start` to `end` equals the memory at `address`, and the match goes no further. */
static void judge_match(const struct range *range, uintptr_t address, size_t start, size_t end) {
    size_t length = end - start, letters = 0, in_words = 0;
    char after = character_at(range, address + length * range->width);
    bool ends_literal = !after || is_one_of(after, "%{\n");
    /* A linker lets a literal share the end of a longer one, so a field's start proves nothing. */
    if (range->is_machine_code || length >= LONG_MATCH || (ends_literal && is_field(start, end))) {
        mark(start, end, CONSTANT);
        return;
    }
    if (!ends_literal || !starts_literal(range, address)) return;
    for (size_t at = start; at < end; at++) {
        letters += is_letter_or_underscore(search.text[at]);
        in_words += is_in_word(search.text[at]);
    }
    /* A bare word may be any name from a table, such as a list of countries, and so be data. A
     * literal with a space or a punctuation mark was made to be joined to others. The start of a
     * name, as in "worker" and a number, counts too. */
    bool is_stem = search.kind == CS_NAME && !start;
    if (letters && (in_words < length || is_stem))
        mark(start, end, !start || length >= SHORTEST_PHRASE ? CONSTANT : CONNECTIVE);
}

static uint16_t *chain_for(uint32_t bytes) {
    return &search.first[(bytes * 0x9e3779b1U >> 16) % CS_COUNT(search.first)];
}

static CS_NOINLINE void try_chain(const struct range *range, uintptr_t address, size_t position) {
    for (; position; position = search.next[position - 1]) {
        size_t start = position - 1, end = start;
        if (start && search.text[start - 1] == character_at(range, address - range->width))
            continue; /* this match was judged where it began */
        while (search.text[end] &&
               search.text[end] == character_at(range, address + (end - start) * range->width))
            end++;
        if (end - start >= SHORTEST_MATCH) judge_match(range, address, start, end);
    }
}

static bool is_over(void) {
    return cs_os_monotonic_ms() >= search.deadline_ms ||
           !(memchr(search.marks, UNKNOWN, search.length) ||
             memchr(search.marks, CONNECTIVE, search.length));
}

static void scan(struct range range) {
    uint32_t bytes = 0; /* the last SHORTEST_MATCH characters */
    for (uintptr_t at = range.start; at < range.end && cs_readable(at) && !is_over();) {
        uintptr_t stop = CS_MIN((at | (PAGE - 1)) + 1, range.end);
        for (; at < stop; at += range.width) {
            bytes = bytes >> 8 | (uint32_t)cs_peek8(at) << 24;
            size_t position = *chain_for(bytes);
            if (CS_UNLIKELY(position))
                try_chain(&range, at - (uintptr_t)(SHORTEST_MATCH - 1) * range.width, position);
        }
    }
}

static void scan_module(const struct cs_module *module) {
    /* On Windows, assertions and thread names are UTF-16. */
    unsigned widest = strcmp(cs_os_name, "windows") == 0 ? 2 : 1;
    for (size_t i = 0; i < module->header_count; i++) {
        struct range range = {.is_machine_code = false};
        if (!cs_module_constants(module, i, &range.start, &range.end)) continue;
        for (range.width = 1; range.width <= widest; range.width++) scan(range);
    }
}

/* The code of the innermost functions of the crashed stack, up to a little past where each is. */
enum { NEAR_FRAMES = 16 };
static size_t find_crashed_code(struct range *found) {
    enum { REACH = 16 << 10 };
    if (!crash) return 0;
    struct cs_walk walk = cs_walk_from(&crash->registers, CS_BY_CONTEXT);
    size_t count = 0;
    do {
        uintptr_t pc = walk.registers.pc - !cs_is_interrupted(walk.found_by);
        struct cs_function_entry entry;
        if (cs_find_function_entry(pc, &entry))
            found[count++] = (struct range){pc - CS_MIN(pc - entry.start, (uintptr_t)REACH),
                                            CS_MIN(entry.end, pc + REACH), 1, true};
    } while (walk.depth + 1 < NEAR_FRAMES && cs_walk_step(&walk));
    return count;
}

bool cs_is_constant_in_code(uintptr_t word, uintptr_t reach) {
    struct range code[NEAR_FRAMES];
    uintptr_t mask = (uint64_t)word >> 32 ? UINTPTR_MAX : UINT32_MAX;
    for (size_t count = find_crashed_code(code); count--;)
        for (uintptr_t at = code[count].start; at < code[count].end; at++)
            if (word - (cs_peek(at) & mask) <= reach) return true;
    return false;
}

/* An optimiser writes a short literal, or the end of a longer one, as operands of instructions. So
 * the machine code of the crashed functions is searched too; there is so little of it that no match
 * there is chance. The modules of those functions are the likeliest to hold the rest, and go
 * first. */
static void scan_process(void) {
    struct range code[NEAR_FRAMES];
    struct cs_module module;
    size_t count = search.kind == CS_NAME ? 0 : find_crashed_code(code);
    for (size_t i = 0; i < count; i++) scan(code[i]);
    for (int pass = 0; pass < 2; pass++) {
        for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, &module);) {
            bool on_stack = false;
            for (size_t i = 0; i < count; i++) on_stack |= cs_module_holds(&module, code[i].start);
            if (on_stack == !pass) scan_module(&module);
        }
    }
}

static void mark_program_name(void (*find)(char *path, size_t capacity)) {
    char path[CS_PATH_SIZE];
    find(path, sizeof path);
    const char *name = cs_file_name(path);
    size_t length = strlen(name);
    if (search.kind == CS_NAME) length = CS_MIN(length, (size_t)LONG_MATCH);
    if (strncmp(search.text, name, length) == 0) mark(0, length, CONSTANT);
}

static void find_constants(void) {
    mark_program_name(cs_target_program);
    mark_program_name(cs_target_program_as_started);
    for (size_t at = 0; at < search.length; at++) {
        /* Fields such as the condition `p` are too short to look for, or to hold a secret. */
        for (size_t end = at + 1; end < at + SHORTEST_MATCH && end <= search.length; end++)
            if (is_field(at, end)) mark(at, end, CONSTANT);
        if (at + SHORTEST_MATCH > search.length) continue;
        uint32_t bytes;
        memcpy(&bytes, search.text + at, sizeof bytes);
        search.next[at] = *chain_for(bytes);
        *chain_for(bytes) = (uint16_t)(at + 1);
    }
    if (!is_over()) scan_process();
}

/* The threads of a pool differ only in a number, so one search serves them all. Its marks are
 * remembered, with two bits for each byte. */
static void find_constants_in_name(void) {
    enum { SEARCHED = 1 << 30 };
    uint64_t hash = 'n', started_ms = cs_os_monotonic_ms();
    for (const char *at = search.text; *at; at++)
        hash = cs_hash_mix(hash, cs_is_digit(*at) ? '0' : (uint8_t)*at);
    uint32_t *known = search.length <= LONG_MATCH ? cs_defined(hash) : NULL;
    if (known && *known) {
        for (size_t at = 0; at < search.length; at++) search.marks[at] = *known >> 2 * at & 3;
        return;
    }
    search.deadline_ms = started_ms + ALL_NAMES_LIMIT_MS - spent_on_names_ms;
    find_constants();
    spent_on_names_ms += cs_os_monotonic_ms() - started_ms;
    if (!known) return;
    *known = SEARCHED;
    for (size_t at = 0; at < search.length; at++) *known |= (uint32_t)search.marks[at] << 2 * at;
}

/* A number may follow a constant directly, as in "worker7". */
static void unmark_partial_words(void) {
    for (size_t start = 0, end; start < search.length; start = end + 1) {
        for (end = start; is_in_word(search.text[end]);) end++;
        size_t stem = end;
        while (stem > start && cs_is_digit(search.text[stem - 1])) stem--;
        size_t from = memchr(search.marks + start, UNKNOWN, stem - start) ? start : stem;
        if (memchr(search.marks + from, UNKNOWN, end - from))
            memset(search.marks + from, UNKNOWN, end - from);
    }
}

/* Whether the text between two constants is only connectives, punctuation and a small number or
 * two. Numbers with just one mark between them are parts of a larger one, such as a date, an IP
 * address or the number of a card, and are withheld. */
static bool is_harmless(size_t start, size_t end) {
    enum { MOST_NUMBERS = 2, MOST_PUNCTUATION = 6, SMALL = 65535, LAST_LINE = 999999 };
    size_t numbers = 0, punctuation = 0;
    for (size_t at = start; at < end;) {
        const char *text = search.text + at;
        if (search.marks[at] || !cs_is_digit(*text)) {
            if (!search.marks[at++] &&
                (is_letter_or_underscore(*text) || ++punctuation > MOST_PUNCTUATION))
                return false;
            continue;
        }
        size_t digits = strspn(text, "0123456789");
        uint64_t largest = search.kind == CS_LIBC_MESSAGE ? LAST_LINE : SMALL;
        if (digits > strlen("999999") || cs_parse_number(&text, 10) > largest ||
            ++numbers > MOST_NUMBERS || (*text && cs_is_digit(text[1])))
            return false;
        at += digits;
    }
    return true;
}

/* Writes "[...]" for withheld text, and keeps the quotes and spaces that set it off. */
static void add_gap(struct cs_text *shown, size_t start, size_t end) {
    enum { MOST_PUNCTUATION = 2 };
    static const char punctuation[] = " :'\"`()\n";
    size_t head = start, tail = end;
    while (start && head < start + MOST_PUNCTUATION && is_one_of(search.text[head], punctuation))
        head++;
    while (tail > head && tail + MOST_PUNCTUATION > end &&
           is_one_of(search.text[tail - 1], punctuation))
        tail--;
    cs_text_add_bytes(shown, search.text + start, head - start);
    CS_TEXT_ADD(shown, "[...]");
    cs_text_add_bytes(shown, search.text + tail, end - tail);
}

const char *cs_constant_text(const char *text, enum cs_text_kind kind) {
    static char storage[CS_LONGEST_MESSAGE];
    memset(&search, 0, sizeof search);
    search.text = text;
    search.length = strlen(text);
    search.kind = kind;
    search.deadline_ms = cs_os_monotonic_ms() + MESSAGE_LIMIT_MS;
    if (search.length >= CS_LONGEST_MESSAGE) return "";
    (kind == CS_NAME ? find_constants_in_name : find_constants)();
    unmark_partial_words();

    struct cs_text shown = cs_text_in(storage, sizeof storage);
    for (size_t start = 0, end = 0; start < search.length; start = end) {
        bool constant = search.marks[start] == CONSTANT;
        while (end < search.length && (search.marks[end] == CONSTANT) == constant) end++;
        if (constant || is_harmless(start, end))
            cs_text_add_bytes(&shown, text + start, end - start);
        else if (kind != CS_NAME || end - start < search.length)
            add_gap(&shown, start, end);
    }
    return shown.data;
}
