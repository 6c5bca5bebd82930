#include "cpython/with_blocks.h"

#include "cpython/code.h"
#include "cpython/objects.h"
#include "unwind/reader.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

/* The compiler allows about 20 blocks, and most take two handlers. */
enum { MOST_HANDLERS = 64, MOST_OPERANDS = 256 };

/* Where an exception would go. A running frame does not say how high its stack of operands is, but
 * all below a handler's depth is in use. */
struct handler {
    uint32_t target, depth;
    bool may_be_with;
};

static uint32_t read_varint(struct cs_reader *table) {
    uint32_t value = 0;
    for (uint8_t byte = 64; byte & 64 && cs_reader_has_more(table);) {
        byte = cs_read_byte(table);
        value = value << 6 | (byte & 63U);
    }
    return value;
}

/* From 3.11 the code has a table of ranges. The handler of a `with` asks for the position of the
 * exception. That of a `try` does not, nor that of an `await` which is still entering a block. */
static bool find_handler(uintptr_t code, uint32_t instruction, struct handler *handler) {
    enum { LARGEST_TABLE = 1 << 20 };
    uintptr_t bytes = cs_peek(code + layout->code_handlers), start = bytes + layout->bytes_data;
    size_t size = CS_MIN(cs_peek(bytes + layout->bytes_size), (size_t)LARGEST_TABLE);
    for (struct cs_reader table = {start, start + size, false}; cs_reader_has_more(&table);) {
        uint32_t first = read_varint(&table), length = read_varint(&table);
        uint32_t target = read_varint(&table), depth = read_varint(&table);
        *handler = (struct handler){target, depth >> 1, depth & 1};
        if (instruction - first < length) return true;
    }
    return false;
}

/* Lists them from the innermost. 3.10 keeps them in the frame, each target before its depth. */
static size_t list_handlers(const struct cs_python_frame *frame, struct handler *handlers) {
    size_t count = 0;
    if (layout->block_size) {
        size_t left = cs_peek32(frame->address + layout->frame_block_count);
        while (left && left <= MOST_HANDLERS) {
            uintptr_t depth =
                frame->address + layout->frame_block_levels + --left * layout->block_size;
            handlers[count++] =
                (struct handler){cs_peek32(depth - sizeof(uint32_t)), cs_peek32(depth), true};
        }
        return count;
    }
    /* A handler's own code is covered by the next one out. */
    uint32_t instruction = (uint32_t)cs_python_frame_instruction(frame);
    while (count < MOST_HANDLERS && find_handler(frame->code, instruction, &handlers[count]))
        instruction = handlers[count++].target;
    return count;
}

uintptr_t cs_python_receiver(uintptr_t object) {
    bool is_bound =
        cs_python_is_a(object, "builtin_function_or_method") || cs_python_is_a(object, "method");
    return is_bound ? cs_peek(object + layout->object_size + CS_WORD) : object;
}

static bool is_condition_of(uintptr_t object, uintptr_t lock) {
    return cs_python_is_a(object, "Condition") && cs_python_attribute(object, "_lock") == lock;
}

/* A block keeps its bound `__exit__` on top of the operands, or from 3.14 the manager itself. */
uint32_t cs_python_with_line(const struct cs_python_frame *frame, uintptr_t lock) {
    struct handler handlers[MOST_HANDLERS];
    for (size_t count = list_handlers(frame, handlers); count--;) {
        const struct handler *handler = &handlers[count];
        if (!handler->may_be_with || !handler->depth) continue;
        size_t slot = cs_python_local_count(frame->code) + handler->depth - 1;
        uintptr_t manager = cs_python_receiver(cs_python_frame_slot(frame->address, slot));
        if (manager == lock || is_condition_of(manager, lock))
            return cs_python_code_line(frame->code, (intptr_t)handler->target);
    }
    return 0;
}

bool cs_python_gives_up(const struct cs_python_frame *frame, uintptr_t lock) {
    uintptr_t name = cs_peek(frame->code + layout->code_name);
    return (cs_python_text_equals(name, "Condition.wait") || cs_python_text_equals(name, "wait")) &&
           is_condition_of(cs_python_local(frame->address, "self"), lock);
}

struct cs_slot_range cs_python_working_slots(const struct cs_python_frame *frame) {
    struct handler handlers[MOST_HANDLERS];
    size_t locals = cs_python_local_count(frame->code);
    size_t kept = list_handlers(frame, handlers) ? handlers[0].depth : 0;
    size_t operands =
        CS_MIN(cs_peek32(frame->code + layout->code_stack_size), (uint32_t)MOST_OPERANDS);
    return (struct cs_slot_range){locals + kept, locals + operands};
}
