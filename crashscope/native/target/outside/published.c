#include "state/published.h"

#include "os/os.h"
#include "target/memory.h"
#include "target/outside/target.h"

/* Each block has a mapping of its own, so that the zeros after its content cost nothing. */
static struct block {
    struct block *next;
    size_t size;
    _Alignas(16) char bytes[];
} *blocks;

void cs_outside_free_fetched(void) {
    while (blocks) {
        struct block *block = blocks;
        blocks = block->next;
        cs_os_unmap(block, block->size);
    }
}

void cs_outside_fetch_variable(const char *symbol, void *copy, size_t size) {
    struct cs_published table = {.size = 0};
    if (cs_outside_library.start)
        cs_peek_bytes(&table, cs_module_symbol(&cs_outside_library, symbol), sizeof table);
    memset(copy, 0, size);
    if (table.size == size) cs_peek_bytes(copy, (uintptr_t)table.address, size);
}

void *cs_outside_fetch_block(uintptr_t address, size_t size, size_t capacity) {
    struct block *block = address ? cs_os_map(sizeof *block + capacity) : NULL;
    if (!block) return NULL;
    *block = (struct block){blocks, sizeof *block + capacity};
    blocks = block;
    cs_peek_bytes(block->bytes, address, CS_MIN(size, capacity));
    return block->bytes;
}
