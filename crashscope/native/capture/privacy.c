#include "capture/privacy.h"

#include "capture/records.h"
#include "capture/unloaded.h"
#include "heap/heap.h"
#include "os/mappings.h"

enum { SMALL = 1 << 16, NEAR = 1 << 16 };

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

static bool is_address(uintptr_t word) {
    size_t above = cs_mapping_search(word);
    struct cs_module module;
    return (above < cs_mapping_count &&
            is_near(word, cs_mappings[above].start, cs_mappings[above].end)) ||
           (above && is_near(word, cs_mappings[above - 1].start, cs_mappings[above - 1].end)) ||
           (shown_fault_address && is_near(word, shown_fault_address, shown_fault_address)) ||
           (!cs_mapping_count && cs_module_at(word, &module)) || cs_unloaded_at(word) ||
           cs_heap_remembers(word);
}

static bool is_printable(uint8_t byte) {
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t' || byte == '\r';
}

static unsigned leading_text(uintptr_t word) {
    unsigned count = 0;
    for (; is_printable(word & 255); word >>= 8) count++;
    return count;
}

static bool is_text(uintptr_t word) {
    unsigned count = leading_text(word);
    return count >= 3 && (count == CS_WORD || !(word >> 8 * count));
}

/* In whole or in part. */
static bool may_be_text(uintptr_t word) { return is_text(word) || leading_text(word) >= 4; }

/* A pattern, perhaps with a field's offset added. */
static bool is_poison(uintptr_t word) {
    static const uint32_t patterns[] = {0xdeadbeef, 0xbaadf00d, 0xfeeefeee, 0xdeadc0de, 0xcafebabe,
                                        0xdeadbabe, 0xdeadfeed, 0xdeaddead, 0xfeedface, 0xbadc0ffe,
                                        0x0badf00d, 0x5a5a5a5a, 0x6b6b6b6b};
    enum { OFFSET = 4096 };
    for (size_t i = 0; i < CS_COUNT(patterns); i++) {
        uintptr_t doubled = (uintptr_t)(patterns[i] * 0x100000001U);
        if (word - doubled + OFFSET < 2 * OFFSET || word - patterns[i] + OFFSET < 2 * OFFSET)
            return true;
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
        /* The program has no pointer into our own reserve, which is large enough to match by
         * chance. */
        struct cs_module module;
        if (!cs_module_at(whole, &module) || !cs_is_own_code(module.start)) return true;
    }
    return false;
}

/* What the program used as an address is shown as one, unless it may be text that overwrote a
 * pointer. */
void cs_privacy_start(const struct cs_fault *fault) {
    size_t index = 0;
    shown_fault_address = 0;
    if (!fault || fault->sent) return;
    if (!may_be_text(fault->address) || cs_find_truncated(fault->address, &index))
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
    enum { ADDRESS_BITS = 48 };
    return cs_mapping_at(word) ||
           (word % CS_WORD == 0 && !((uint64_t)word >> ADDRESS_BITS) && !may_be_text(word));
}

/* What programs work out by mistake is a 32-bit number, perhaps negative, or a round one. */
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
