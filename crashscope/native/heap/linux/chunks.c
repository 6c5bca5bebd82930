/* glibc's heaps, read chunk by chunk. */
#include "heap/linux/chunks.h"

#include "target/memory.h"

/* A chunk begins with a word that the one before it may use, and its size with three flags. */
enum { HEADER = 2 * CS_WORD, ALIGNMENT = 16, PREVIOUS_IN_USE = 1, MAPPED = 2, FLAGS = 7 };

static uintptr_t next_chunk(uintptr_t chunk) {
    return chunk + (cs_peek(chunk + CS_WORD) & ~(uintptr_t)FLAGS);
}

/* Only the flag is read. What the header says about the mapping has changed between versions. */
bool cs_may_be_mapped_chunk(uintptr_t block) { return cs_peek(block - CS_WORD) & MAPPED; }

/* The last chunk, which is the unused rest; or 0 unless the sizes lead exactly to the end. */
static uintptr_t find_last(uintptr_t chunk, uintptr_t end) {
    for (uintptr_t next; (next = next_chunk(chunk)) > chunk && next <= end; chunk = next) {
        if ((next - chunk) % ALIGNMENT && next != end) break;
        if (end - next < HEADER) return chunk;
        bool is_free = !(cs_peek(next + CS_WORD) & PREVIOUS_IN_USE);
        if (is_free && cs_peek(next) != next - chunk) break;
    }
    return 0;
}

/* An arena's record ends a fixed distance after its 127 bins, but what comes before them differs
 * between versions of glibc. So the first bin is searched for: it heads a ring of chunks, whose
 * first member points back at the bin as if that were a chunk too. */
uintptr_t cs_arena_end(uintptr_t arena) {
    enum { FARTHEST = 32 * CS_WORD, BINS = 127 * HEADER, REST = 16 + 5 * CS_WORD };
    for (uintptr_t bin = arena; bin < arena + FARTHEST; bin += CS_WORD) {
        uintptr_t first = cs_peek(bin), last_bin = bin + BINS - HEADER;
        if (first >= cs_os_page_size() && cs_peek(first + HEADER + CS_WORD) == bin - HEADER &&
            cs_peek(last_bin) == last_bin - HEADER)
            return bin + BINS + REST;
    }
    return arena;
}

/* The main arena is found by its last bin, which glibc never uses: the list of an empty bin leads
 * to the bin itself, as if it were a chunk. The pointer to the top chunk must fit as well. */
void cs_find_main_bins(uintptr_t start, uintptr_t end, uintptr_t heap_end,
                       cs_range_visitor *visit) {
    enum { LAST_BIN = 2 * 127 * CS_WORD };
    for (uintptr_t top = start; top + LAST_BIN + HEADER <= end; top += CS_WORD) {
        uintptr_t bin = top + LAST_BIN;
        if (cs_peek(bin) == bin - HEADER && cs_peek(bin + CS_WORD) == bin - HEADER &&
            cs_peek(top) && heap_end - next_chunk(cs_peek(top)) < HEADER)
            visit(top, bin);
    }
}

void cs_each_free_chunk(uintptr_t first, uintptr_t end, cs_range_visitor *visit) {
    first = ((first + HEADER + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT) - HEADER;
    uintptr_t last = first < end ? find_last(first, end) : 0;
    if (!last) return;
    for (uintptr_t chunk = first, next; chunk < last && (next = next_chunk(chunk)) > chunk;
         chunk = next)
        if (!(cs_peek(next + CS_WORD) & PREVIOUS_IN_USE)) visit(chunk + HEADER, next);
    visit(last + HEADER, end);
}
