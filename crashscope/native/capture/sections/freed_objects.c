/* Python objects that the crashed code still points at, although they have been freed.
 *
 * Small objects never reach free(), so no allocation record tells of them. But Python's allocator
 * cuts each pool of memory into blocks of one size, and keeps a list of those that are free. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "cpython/objects.h"
#include "unwind/walk.h"

/* CPython's `struct pool_header`, which is the same in every version. */
struct pool {
    uintptr_t used_blocks, first_free, next, previous;
    uint32_t arena, size_class, next_offset, last_offset;
};

enum {
    POOL_SIZE = CS_WORD == 8 ? 16 << 10 : 4 << 10,
    ALIGNMENT = 2 * CS_WORD,
    FIRST_BLOCK = (sizeof(struct pool) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT,
    LARGEST_BLOCK = 512,
    /* The collector's links and a managed `__dict__` stand in the block before the object. */
    LARGEST_PREFIX = 4 * CS_WORD,
};

static bool is_in_free_block(uintptr_t object) {
    struct pool pool = {0};
    uintptr_t start = object & -(uintptr_t)POOL_SIZE;
    cs_peek_bytes(&pool, start, sizeof pool);
    uintptr_t size = ((uintptr_t)pool.size_class + 1) * ALIGNMENT;
    if (!size || size > LARGEST_BLOCK || pool.last_offset != POOL_SIZE - size ||
        object % ALIGNMENT || object < start + FIRST_BLOCK)
        return false;
    uintptr_t prefix = (object - start - FIRST_BLOCK) % size, block = pool.first_free;
    for (size_t left = POOL_SIZE / size; left && block - start < POOL_SIZE; left--) {
        if (block == object - prefix) return prefix <= LARGEST_PREFIX;
        /* The link shares its place with a reference count, which stale users go on changing. */
        block = (cs_peek(block) + ALIGNMENT / 2) & -(uintptr_t)ALIGNMENT;
    }
    return false;
}

/* A freed object has no references. Where the link has taken the count's place, it is aligned. */
static bool was_referenced_since(uintptr_t object) {
    return cs_python_type(object) && cs_peek(object) % ALIGNMENT;
}

static void write_object(uintptr_t object, const char *register_name) {
    uint32_t *written = cs_defined(cs_hash_mix('o', object));
    if (!written || (*written && !register_name)) return;
    *written = 1;
    char type[128];
    cs_python_type_name(object, type, sizeof type);
    cs_record("freed-object");
    cs_field_hex("address", object);
    cs_field_text("register", register_name);
    cs_field_text("type", type);
    if (was_referenced_since(object)) cs_field_decimal("referenced", 1);
    cs_record_end();
}

/* Any register may keep a pointer that is no longer in use. The reader can tell from the faulting
 * instruction which ones matter; of a caller's, only an object that shows a later use counts. */
void cs_write_freed_objects(const struct cs_trigger *trigger) {
    enum { DEEPEST = 6 };
    const struct cs_fault *fault = trigger->fault;
    if (!fault || !fault->registers.known || !cs_python.frames_known) return;
    struct cs_walk walk = cs_walk_from(&fault->registers, CS_BY_CONTEXT);
    do {
        for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
            uintptr_t object = walk.registers.value[i];
            if (walk.registers.known >> i & 1 && is_in_free_block(object) &&
                (!walk.depth || was_referenced_since(object)))
                write_object(object, walk.depth ? NULL : cs_register_names[i]);
        }
    } while (walk.depth < DEEPEST && cs_walk_step(&walk));
}
