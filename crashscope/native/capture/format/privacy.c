#include "capture/format/privacy.h"

#include "capture/format/constant_text.h"
#include "capture/format/records.h"
#include "target/mappings.h"
#include "target/unloaded.h"

enum {
    SMALL = 1 << 16, /* 16 bits are enough for counts and offsets, and too few for a secret */
    NEAR = 1 << 16,  /* an overrun or an overflowing stack ends within this of its mapping */
};

static uintptr_t shown_fault_address;

/* Near zero in 64 or in 32 bits, or the most negative number, which division can overflow on. */
static bool is_small(uintptr_t word) {
    enum { NEGATIVE = 4096 };
    return word < SMALL || word > (uintptr_t)-NEGATIVE || UINT32_MAX - word < NEGATIVE ||
           word == (uint32_t)INT32_MIN || word == (uintptr_t)INT32_MIN ||
           word == (uintptr_t)INTPTR_MIN;
}

static bool is_near(uintptr_t word, uintptr_t start, uintptr_t end) {
    return cs_within(word, start - NEAR, end + NEAR);
}

static uintptr_t distance_to_a_mapping(uintptr_t word) {
    size_t above = cs_mapping_search(word);
    uintptr_t distance = above ? word - cs_mappings[above - 1].end : UINTPTR_MAX;
    if (above == cs_mapping_count) return distance;
    return CS_MIN(distance, cs_mappings[above].start - CS_MIN(word, cs_mappings[above].start));
}

static bool is_address(uintptr_t word) {
    struct cs_module module;
    return distance_to_a_mapping(word) <= NEAR ||
           (shown_fault_address && is_near(word, shown_fault_address, shown_fault_address)) ||
           (!cs_mapping_count && cs_module_at(word, &module)) || cs_unloaded_at(word) ||
           cs_heap_remembers(word);
}

static bool is_printable(uint32_t character) {
    return (character >= ' ' && character <= '~') || character == '\n' || character == '\t' ||
           character == '\r';
}

/* How many of the word's first bytes are text in UTF-8, UTF-16 or UTF-32, by the unit's width. Any
 * two bytes are some character in UTF-16, so only the alphabets up to Cyrillic count there. */
static unsigned leading_text(uint64_t word, unsigned width) {
    enum { LATIN_1 = 0xa0, ALPHABETS_END = 0x530 };
    unsigned count = 0;
    for (;;) {
        uint32_t unit = (uint32_t)(word & ((1ULL << 8 * width) - 1));
        unsigned size = width;
        if (width == 1 && unit >= 0xc2 && unit <= 0xf4) {
            size = unit < 0xe0 ? 2 : unit < 0xf0 ? 3 : 4;
            for (unsigned i = 1; i < size && count + i < CS_WORD; i++)
                if ((word >> 8 * i & 0xc0) != 0x80) return count;
        } else if (!is_printable(unit) && (width == 1 || unit < LATIN_1 || unit >= ALPHABETS_END)) {
            return count;
        }
        count = CS_MIN(count + size, (unsigned)CS_WORD);
        word >>= 8 * size;
    }
}

static bool is_all_text(uintptr_t word, unsigned width, unsigned least) {
    unsigned count = leading_text(word, width);
    return count >= least * width && (count == CS_WORD || !(word >> 8 * count));
}

/* A report states that a withheld word was text, so this must be sure of it. UTF-32 does not count,
 * because two of its characters may as well be two small numbers. */
static bool is_text(uintptr_t word) { return is_all_text(word, 1, 3) || is_all_text(word, 2, 3); }

/* Whether any part of the word could be text. This decides what to withhold, and so errs the other
 * way. */
static bool may_be_text(uintptr_t word) {
    return is_text(word) || leading_text(word, 1) >= 4 || leading_text(word, 2) >= 4 ||
           is_all_text(word, 4, 2);
}

/* A number such as 0x10000000 or 0x12345678, in which nearly every hexadecimal digit is within one
 * of the next. A programmer wrote it, and it says too little to be anyone's data. */
static bool is_regular(uintptr_t word) {
    enum { MOST_JUMPS = 2 };
    unsigned jumps = 0;
    for (; word > 15; word >>= 4) jumps += (word >> 4 & 15) - (word & 15) + 1 > 2;
    return jumps <= MOST_JUMPS;
}

/* Mappings fill so little of a 64-bit address space that data does not land near one by chance. */
static bool is_among_mappings(uintptr_t word, uint64_t reach) {
    return (uint64_t)word >> 32 && distance_to_a_mapping(word) < reach;
}

static const uint32_t poison_patterns[] = {
#define FREED(pattern, writer) pattern,
#define FILLER(pattern, meaning) pattern,
#define MARKER(pattern) pattern,
#include "poison.inc"
};

/* A known pattern or one byte repeated, perhaps with a field's offset added. In a 64-bit word, a
 * pattern of 32 bits may be repeated, zero-extended or sign-extended. */
static bool is_poison(uintptr_t word) {
    enum { OFFSET = 4096 };
    for (size_t i = 0; i < CS_COUNT(poison_patterns); i++) {
        uint32_t pattern = poison_patterns[i];
        uintptr_t forms[] = {(uintptr_t)(pattern * 0x100000001U), pattern,
                             (uintptr_t)(int32_t)pattern};
        for (size_t form = 0; form < CS_COUNT(forms); form++)
            if (word - forms[form] + OFFSET < 2 * OFFSET) return true;
    }
    uint8_t top = (uint8_t)(word >> 8 * (CS_WORD - 1));
    return !is_printable(top) && word - top * (UINTPTR_MAX / 255) + OFFSET < 2 * OFFSET;
}

const char *cs_withheld(uintptr_t word) {
    if (is_small(word) || is_poison(word) || is_address(word)) return NULL;
    return is_text(word) ? "text" : "data";
}

bool cs_find_truncated(uintptr_t word, size_t *index) {
    uint32_t low = (uint32_t)word;
    if (CS_WORD == 4 || is_small(word) || (word != low && word != (uintptr_t)(int32_t)low))
        return false;
    for (; *index < cs_mapping_count; ++*index) {
        const struct cs_mapping *mapping = &cs_mappings[*index];
        uintptr_t whole = mapping->start + (uint32_t)(low - mapping->start);
        if (mapping->access[0] != 'r' || !((uint64_t)mapping->start >> 32) || whole >= mapping->end)
            continue;
        /* The program has no pointer into our own library, so a match there is chance. */
        struct cs_module module;
        if (!cs_module_at(whole, &module) || !cs_is_own_code(module.start)) return true;
    }
    return false;
}

/* Whether the word is a pointer that was cut to 32 bits. Every 32-bit number is the lower half of
 * some address in a vast mapping, so there only the two ends count, and the blocks that we know
 * of. */
static bool is_half_of_a_pointer(uintptr_t word) {
    enum { VAST = 64 << 20 };
    for (size_t index = 0; cs_find_truncated(word, &index); index++) {
        const struct cs_mapping *mapping = &cs_mappings[index];
        uintptr_t offset = (uint32_t)(word - mapping->start);
        if (offset < VAST || mapping->end - mapping->start - offset < VAST ||
            cs_heap_remembers(mapping->start + offset))
            return true;
    }
    return false;
}

/* Data that overwrote a pointer is used as an address too. So beyond what any register may show,
 * the fault address must be half of a pointer, an offset from NULL, a place where a mapping may
 * have been, or a number or an index that a programmer wrote. */
static bool may_show_fault_address(const struct cs_fault *fault) {
    uintptr_t word = fault->address;
    enum { LARGEST_OFFSET = 1 << 24, LARGEST_HOLE = 1 << 28, LAST_FIELD = 255 };
    if (!cs_withheld(word) || is_half_of_a_pointer(word)) return true;
    if (may_be_text(word)) return false;
    /* On ARM the top of a pointer may hold a tag or a signature. */
    if (cs_mapping_at((uintptr_t)((uint64_t)word << 16 >> 16))) return true;
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
        uintptr_t base = fault->registers.value[i];
        if (cs_mapping_at(base) && is_regular(word - base)) return true;
    }
    return word + LARGEST_OFFSET < (uintptr_t)2 * LARGEST_OFFSET ||
           is_among_mappings(word, LARGEST_HOLE) || is_regular(word) ||
           cs_is_constant_in_code(word, LAST_FIELD);
}

void cs_privacy_start(const struct cs_fault *fault) {
    shown_fault_address = 0;
    cs_constant_text_start(fault);
    if (fault && !fault->sent && may_show_fault_address(fault))
        shown_fault_address = fault->address;
}

void cs_field_word(const char *key, uintptr_t word) {
    const char *withheld = cs_withheld(word);
    if (withheld)
        cs_field_text(key, withheld);
    else
        cs_field_hex(key, word);
}

bool cs_could_be_block(uintptr_t word) {
    static const uint64_t largest_block = 1ULL << 36;
    /* A freed block's mapping may be gone. Among 32-bit addresses, that cannot be told. */
    bool may_be_gone = CS_WORD == 4 || !cs_mapping_count || is_among_mappings(word, largest_block);
    return distance_to_a_mapping(word) <= NEAR ||
           (word % CS_WORD == 0 && may_be_gone && !may_be_text(word));
}

/* A size that a program works out by mistake is a 32-bit number, perhaps negative, or a round one,
 * whose bits seldom change from one to the next. Any other may be data. */
void cs_field_refused_size(const char *key, uintptr_t size) {
    enum { ROUND = 12 };
    unsigned changes = 0;
    for (uintptr_t edges = size ^ size >> 1; edges; edges &= edges - 1) changes++;
    uint32_t high = (uint32_t)((uint64_t)size >> 32);
    if (!high || high == UINT32_MAX || changes <= ROUND || !cs_withheld(size))
        cs_field_size(key, size);
    else
        cs_field_word(key, size);
}
