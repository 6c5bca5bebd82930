/* mimalloc 2.1 takes memory in aligned segments, and cuts each into slices. A span of slices is
 * either free or a page, which has blocks of one size. The segment's header has a descriptor for
 * each slice, and that of a span's first slice describes the span. */
#include "heap/leaks/python_mimalloc.h"

#include "cpython/objects.h"
#include "target/mappings.h"

enum {
    SLICE_SIZE = CS_WORD * (8 << 10),
    SLICES = CS_WORD == 8 ? 512 : 128,
    SEGMENT_SIZE = SLICES * SLICE_SIZE,
};

static const struct cs_python_layout *const layout = &cs_python.layout;

static struct {
    /* A segment's cookie is its address XOR this random number. 0 if Python uses no mimalloc. */
    uintptr_t key;
    uintptr_t segment;    /* the last one that was looked for */
    size_t slices;        /* how many it has; 0 if it is none */
    uintptr_t used_until; /* the end of the last one in use, which a huge block makes longer */
} pass;

static uintptr_t segment_of(uintptr_t address) { return address & -(uintptr_t)SEGMENT_SIZE; }

static uintptr_t descriptor(uintptr_t segment, size_t slice) {
    return segment + layout->segment_descriptors + slice * layout->span_descriptor_size;
}

static size_t length_of(uintptr_t span) { return cs_peek32(span + layout->span_slices); }

/* 0 in a free span. */
static size_t block_size_of(uintptr_t span) { return cs_peek32(span + layout->span_block_size); }

/* The number of slices of a segment, if its spans fill it exactly and the last slice of each leads
 * back to the first; else 0. A huge block may have more slices than there are descriptors. */
static size_t count_slices(uintptr_t segment) {
    size_t slices = cs_peek(segment + layout->segment_slices), at = 0;
    while (at < CS_MIN(slices, (size_t)SLICES)) {
        size_t length = length_of(descriptor(segment, at));
        if (!length) return 0;
        at += length;
        if (at <= SLICES && cs_peek32(descriptor(segment, at - 1) + layout->span_offset) !=
                                (length - 1) * layout->span_descriptor_size)
            return 0;
    }
    return at == slices ? slices : 0;
}

/* Reading a device's memory could have effects. */
static bool may_be_segment(uintptr_t address) {
    const struct cs_mapping *mapping = cs_mapping_at(address);
    return mapping && mapping->access[1] == 'w' && *mapping->path != '/';
}

/* The key is in no exported variable, so it is taken from the segment of a well-known object. */
void cs_mimalloc_start_pass(void) {
    memset(&pass, 0, sizeof pass);
    if (!cs_python.frames_known || !layout->segment_cookie) return;
    uintptr_t segment = segment_of(cs_python_modules());
    if (may_be_segment(segment) && count_slices(segment) == SLICES)
        pass.key = cs_peek(segment + layout->segment_cookie) ^ segment;
}

/* A segment that was given back keeps its header. That is still true of its first SEGMENT_SIZE
 * bytes, unless they have become part of a huge block. */
static void enter_segment(uintptr_t segment) {
    pass.segment = segment;
    pass.slices = 0;
    if (segment < pass.used_until || !may_be_segment(segment) ||
        (cs_peek(segment + layout->segment_cookie) ^ segment) != pass.key)
        return;
    pass.slices = count_slices(segment);
    if (cs_peek(segment + layout->segment_used))
        pass.used_until = segment + cs_peek(segment + layout->segment_slices) * SLICE_SIZE;
}

/* Small blocks start a little way into their page, to spread them over the CPU's cache. */
static size_t first_offset(size_t block_size) {
    return block_size <= 64 ? 3 * block_size : block_size <= 512 ? block_size : 0;
}

/* A span counts as a page only if its sizes, its count and its three free lists agree. Of the
 * blocks that it has room for, only the first `capacity` have ever been handed out. The blocks that
 * other threads have freed still count as used, and the head of their list has two bits of flags.
 */
static bool read_page(uintptr_t span, uintptr_t start, uintptr_t end, struct cs_slab *page) {
    size_t size = block_size_of(span), offset = first_offset(size);
    size_t capacity = (uint16_t)cs_peek32(span + layout->page_capacity);
    size_t reserved = (uint16_t)cs_peek32(span + layout->page_reserved);
    return cs_slab_start(page, start + offset, size, capacity) && capacity &&
           capacity <= reserved && reserved == (end - start - offset) / size &&
           cs_slab_add_free_list(page, cs_peek(span + layout->page_free)) &&
           cs_slab_add_free_list(page, cs_peek(span + layout->page_local_free)) &&
           capacity - page->free_blocks == cs_peek32(span + layout->page_used) &&
           cs_slab_add_free_list(page, cs_peek(span + layout->page_thread_free) & ~(uintptr_t)3);
}

/* For a range within the segment that was entered. */
static void split_segment(uintptr_t start, uintptr_t end, cs_slab_visitor *used,
                          cs_range_visitor *rest) {
    struct cs_slab page;
    for (size_t at = 0, length; at < pass.slices && start < end; at += length) {
        uintptr_t span = descriptor(pass.segment, at), first = pass.segment + at * SLICE_SIZE;
        if (!(length = length_of(span))) break;
        uintptr_t last = first + length * SLICE_SIZE, until = CS_MIN(last, end);
        if (last <= start) continue;
        if (read_page(span, first, last, &page))
            cs_slab_each_used(&page, start, until, used);
        else if (block_size_of(span))
            rest(start, until);
        start = until;
    }
    if (start < end) rest(start, end);
}

void cs_mimalloc_split(uintptr_t start, uintptr_t end, cs_slab_visitor *used,
                       cs_range_visitor *rest) {
    while (pass.key && start < end) {
        uintptr_t segment = segment_of(start);
        uintptr_t until = segment + CS_MIN(end - segment, (uintptr_t)SEGMENT_SIZE);
        if (segment != pass.segment) enter_segment(segment);
        split_segment(start, until, used, rest);
        start = until;
    }
    if (start < end) rest(start, end);
}
