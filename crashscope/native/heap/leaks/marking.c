#include "heap/leaks/marking.h"

#include "cpython/interpreter.h"
#include "heap/tables/baseline.h"
#include "heap/track/mappings.h"

struct cs_marking cs_marking;

static struct cs_marking *const marking = &cs_marking;

/* Stands for the address of a pointer that was found as the value of a Python int. Such a pointer
 * keeps no Python object alive, because it is most likely the result of id(). */
enum { IN_AN_INT = 1 };

enum { SMALLEST_PAGE = 4096 };

struct range {
    uintptr_t start, end;
};

static void add_pending(uintptr_t start, uintptr_t end) {
    struct range *range = cs_array_add(&marking->pending, sizeof *range);
    if (range)
        *range = (struct range){start, end};
    else
        marking->failed = true;
}

/* The pages of a large block that were never written need not be read, or even be mapped in. */
static void add_content(const struct cs_block *block) {
    enum { LARGE = 1 << 20 };
    uintptr_t end = block->start + block->size;
    const struct cs_mapping *mapping = block->size >= LARGE ? cs_mapping_at(block->start) : NULL;
    /* A block that is not aligned may have its words counted from its start, or aligned anew. */
    uintptr_t aligned = (block->start + CS_WORD - 1) & -CS_WORD;
    if (aligned != block->start && block->size >= CS_WORD) add_pending(block->start, end);
    if (mapping && end <= mapping->end && mapping->access[0] == 'r')
        cs_os_each_written_range(mapping, aligned, end, add_pending);
    else if (aligned + CS_WORD <= end)
        add_pending(aligned, end);
}

/* A Python object is known by its type, whose own type leads to `type`. */
static bool is_object(uintptr_t address) {
    uintptr_t type_field = cs_python.layout.object_type, type = cs_peek(address + type_field);
    uintptr_t metatype = type ? cs_peek(type + type_field) : 0;
    return metatype && cs_peek(metatype + type_field) == cs_peek(cs_python.code_type + type_field);
}

/* Whether a word is one of the garbage collector's links. Two of them, with flags in their low
 * bits, stand before each container, and the neighbour that one leads to points back at it. A
 * pointer with no source is none, though an object in no list has 0 there. */
static bool is_collector_link(uintptr_t source, uintptr_t target) {
    uintptr_t flags = 3, head = target & ~flags;
    bool linked_back = (cs_peek(head + CS_WORD) & ~flags) == source ||
                       (cs_peek(head) & ~flags) + CS_WORD == source;
    return source && linked_back && is_object(head + 2 * CS_WORD);
}

/* glibc points to a free chunk by its header, which overlaps the last word of the block before it.
 * Such a pointer does not keep that block alive. */
static bool is_next_header(const struct cs_block *block, uintptr_t target) {
    return target != block->start && target + CS_WORD >= block->start + block->size &&
           target % (2 * CS_WORD) == 0;
}

/* The loader goes on pointing to files that it has unmapped, such as its cache, and the program's
 * next mapping often takes their place. */
static void reach_mapping(uintptr_t source, uintptr_t target) {
    struct cs_tracked_mapping *mapping = cs_tracked_mapping_at(target);
    if (mapping && !cs_within(source, mapping->start, mapping->end) &&
        !(cs_loader.end && cs_module_holds(&cs_loader, source)))
        mapping->reached = true;
}

/* jemalloc uses addresses rounded down to a gigabyte as keys, which fall into any large block. */
static bool is_rounded(const struct cs_block *block, uintptr_t target) {
    enum { GIGABYTE = 1 << 30 };
    return target % GIGABYTE == 0 && target - block->start >= SMALLEST_PAGE &&
           block->size < GIGABYTE;
}

/* Up to Python 3.13 each dict has a version tag. The tags come from one counter, so they are spread
 * densely over the low addresses, where some systems put the heap.
 *
 * A dict holds its reference count, its type, its length, the tag and the address of its keys,
 * which begin with a count too. All are checked, since a tuple or a frame may also have a true
 * pointer two words after `dict`. So may the next block, when a tuple ends in `dict`. */
static bool is_dict_version(uintptr_t source) {
    if (!marking->dict_type || source < CS_LOWEST_POINTER ||
        cs_peek(source - 2 * CS_WORD) != marking->dict_type)
        return false;
    uintptr_t dict = source - 3 * CS_WORD, keys = cs_peek(source + sizeof(uint64_t));
    struct cs_position holder = cs_index_floor(&marking->index, source);
    bool is_in_one_block = !holder.item || cs_block_at(holder).start <= dict;
    return is_in_one_block && cs_peek(dict) < CS_LOWEST_POINTER &&
           cs_peek(source - CS_WORD) < CS_LOWEST_POINTER && keys >= CS_LOWEST_POINTER &&
           !is_object(keys) && !cs_readable(cs_peek(keys));
}

static void reach_lost(struct cs_position position, const struct cs_block *block) {
    enum cs_mark mark = cs_mark_at(position);
    if (block->start == marking->leader.start || (mark && mark != CS_LOST_DIRECTLY)) return;
    cs_set_mark(position, CS_LOST_INDIRECTLY);
    cs_totals_add(marking->lost,
                  cs_loss_key(CS_LOSS_INDIRECT, block->allocated, marking->leader.allocated),
                  block->size, 1);
    if (!mark) add_content(block);
}

/* ctypes gives a pointer as an int, which holds it in digits of 30 bits: one for the heap of an
 * executable that is not position-independent, else two. Returns that, or 0. Their count comes
 * before them, from 3.12 above three bits of flags. An int in a free list has a link in place of
 * its reference count. */
static uintptr_t address_in_int(const struct cs_block *block) {
    enum { DIGIT_BITS = 30, FIRST_WITH_FLAGS = 12, FLAG_BITS = 3 };
    uintptr_t type = block->start + cs_python.layout.object_type, digits = type + 2 * CS_WORD;
    if (!marking->int_type || block->start + block->size - digits > 2 * sizeof(uint64_t) ||
        cs_peek(type) != marking->int_type ||
        (!cs_python.free_threaded && cs_peek(block->start) - 1 > UINT16_MAX))
        return 0;
    uintptr_t count =
        cs_peek(type + CS_WORD) >> (cs_python.minor >= FIRST_WITH_FLAGS ? FLAG_BITS : 0);
    if (count != 1 && count != 2) return 0;
    uintptr_t high = count == 2 ? cs_peek32(digits + sizeof(uint32_t)) : 0;
    return cs_peek32(digits) | high << DIGIT_BITS;
}

/* A pointer this near to a block's start counts even if it is past the end. That happens to a tiny
 * block when the pointer has a tag in its low bits, or skips the count of an empty array. */
enum { NEAR_START = 2 * CS_WORD };

/* The last block that starts at or below the address, unless that is far from all blocks. */
CS_INLINE struct cs_position position_below(uintptr_t address) {
    if (address < marking->index.lowest || address >= marking->index.highest + NEAR_START)
        return (struct cs_position){NULL, NULL};
    return cs_index_floor(&marking->index, address);
}

CS_INLINE struct cs_block block_if_any(struct cs_position position) {
    return position.item ? cs_block_at(position) : (struct cs_block){.state = CS_BLOCK_UNKNOWN};
}

/* A program may keep only a pointer to the end of a block, as for a stack that grows down. But the
 * allocator's pointer to the next chunk often has the same value, and leaves stale copies in
 * registers and on the main stack. So in those two places an end pointer does not count. */
static bool is_kept_by_end(const struct cs_block *block, uintptr_t source, uintptr_t target) {
    if (!marking->suspects || marking->source || marking->lost ||
        target != block->start + block->size || block->family == CS_FAMILY_PYTHON)
        return false;
    const struct cs_mapping *mapping = cs_mapping_at(source);
    return mapping && strcmp(mapping->path, "[stack]") != 0;
}

static void follow(uintptr_t source, uintptr_t target) {
    struct cs_position position = position_below(target);
    /* Most pointers lead into the first page of a block that is marked already. Even if this one is
     * past the block's end it changes nothing, since a mapping that holds a block is never lost. */
    if (position.item && cs_mark_at(position) == CS_REACHED &&
        (cs_granule_at(position) ^ target) < SMALLEST_PAGE)
        return;
    struct cs_block block = block_if_any(position);
    if (!position.item || block.state != CS_BLOCK_LIVE ||
        (target - block.start >= CS_MAX(block.size, (size_t)NEAR_START) &&
         !is_kept_by_end(&block, source, target))) {
        if (!marking->lost) reach_mapping(source, target);
        return;
    }
    if (cs_mark_at(position) == CS_REACHED || is_rounded(&block, target) ||
        is_dict_version(source) || (source == IN_AN_INT && block.family == CS_FAMILY_PYTHON) ||
        (marking->source == CS_SOURCE_ALLOCATOR && is_next_header(&block, target)) ||
        (marking->source && cs_baseline_is_junk(source, target, &block)) ||
        (marking->ignores_collector && block.size >= 4 * CS_WORD &&
         target - block.start < 8 * CS_WORD && is_collector_link(source, target)))
        return;
    if (marking->lost) {
        reach_lost(position, &block);
    } else {
        cs_set_mark(position, CS_REACHED);
        add_content(&block);
        uintptr_t address = address_in_int(&block);
        if (address) follow(IN_AN_INT, address);
    }
}

/* Reading at every byte and ignoring tags gives many more words that point into a block by chance.
 * So such a word counts only if it leads near the start. An unaligned word below 4 GB is easily
 * made by two neighbouring numbers, and must lead to the very start, as must any to a mapping. */
static void follow_disguised(uintptr_t source, uintptr_t target) {
    struct cs_block block = block_if_any(position_below(target));
    size_t reach = source % CS_WORD && (uint64_t)target >> 32 == 0 ? 1 : NEAR_START;
    const struct cs_tracked_mapping *mapping = cs_tracked_mapping_at(target);
    if ((block.state == CS_BLOCK_LIVE && target - block.start < reach) ||
        (mapping && target == mapping->start))
        follow(source, target);
}

/* Pointers with a tag in their high bits, and those in packed structures. `limit` is where the
 * memory may end. */
static void read_disguised(uintptr_t start, uintptr_t end, uintptr_t limit) {
    const struct cs_suspects *suspects = marking->suspects;
    for (uintptr_t at = start; at < end && at + CS_WORD <= limit; at++) {
        uint64_t word = cs_peek(at), tag = word >> CS_ADDRESS_BITS;
        if (CS_LIKELY(!cs_suspects_may_have(suspects, (uintptr_t)word))) continue;
        if (at % CS_WORD ? !tag && word >= CS_LOWEST_POINTER : tag)
            follow_disguised(at, (uintptr_t)(word ^ tag << CS_ADDRESS_BITS));
    }
}

/* Memory is read a page at a time, so that a long array of pointers is not all pending at once. */
static uintptr_t end_of_piece(uintptr_t start, uintptr_t end) {
    return CS_MIN(end - 1, (start | (SMALLEST_PAGE - 1)) + start % CS_WORD) + 1;
}

static void read_piece(uintptr_t start, uintptr_t limit) {
    const struct cs_suspects *suspects = marking->suspects;
    uintptr_t end = end_of_piece(start, limit);
    if (!cs_readable(start)) return;
    for (uintptr_t at = start; at + CS_WORD <= end; at += CS_WORD) {
        uintptr_t word = cs_peek(at);
        if ((!suspects || cs_suspects_may_have(suspects, word)) && cs_may_be_pointer(word))
            follow(at, word);
    }
    if (CS_WORD == 8 && suspects) read_disguised(start, end, limit);
}

static void read_pending(void) {
    enum cs_source source = marking->source;
    marking->source = CS_SOURCE_PLAIN;
    while (marking->pending.count) {
        struct range *last = (struct range *)marking->pending.items + marking->pending.count - 1;
        struct range rest = *last;
        last->start = end_of_piece(rest.start, rest.end);
        if (last->start == rest.end) marking->pending.count--;
        read_piece(rest.start, rest.end);
    }
    marking->source = source;
}

void cs_mark_from_range(uintptr_t start, uintptr_t end) {
    for (start = (start + CS_WORD - 1) & -CS_WORD; start < end; start = end_of_piece(start, end)) {
        read_piece(start, end);
        read_pending();
    }
}

void cs_mark_from_pointer(uintptr_t pointer) {
    follow(0, pointer);
    read_pending();
}

bool cs_suspect_lost_blocks(void) {
    if (!(marking->suspects = cs_own_map(sizeof *marking->suspects))) return false;
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&marking->index, &at);) {
        if (cs_mark_at(at) == CS_REACHED || cs_mark_at(at) == CS_NOT_LIVE) continue;
        struct cs_block block = cs_block_at(at);
        cs_set_mark(at, CS_UNMARKED);
        cs_suspects_add(marking->suspects, block.start, block.start + block.size + NEAR_START);
    }
    return true;
}

void cs_mark_from_reached(void) {
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&marking->index, &at);) {
        if (cs_mark_at(at) != CS_REACHED) continue;
        struct cs_block block = cs_block_at(at);
        add_content(&block);
        read_pending();
    }
}

void cs_mark_lost_from(struct cs_position position, struct cs_totals *lost) {
    if (cs_mark_at(position)) return;
    cs_set_mark(position, CS_LOST_DIRECTLY);
    marking->lost = lost;
    marking->leader = cs_block_at(position);
    add_content(&marking->leader);
    read_pending();
    marking->lost = NULL;
}

void cs_mark_lost(struct cs_totals *lost) {
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&marking->index, &at);)
        cs_mark_lost_from(at, lost);
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&marking->index, &at);) {
        if (cs_mark_at(at) != CS_LOST_DIRECTLY) continue;
        struct cs_block block = cs_block_at(at);
        cs_profile_add_loss(lost, CS_LOSS_DIRECT, block.allocated, block.size, block.checkpoint);
    }
}
