/* Finding CPython in the process, with no Python.h. Its structures are read by a table of offsets,
 * always by peeking, since the thread that owns them may be changing them. */
#pragma once

#include "base/text.h"
#include "target/memory.h"

/* Offsets in bytes, or in bits where named so. One that a version lacks is 0. */
struct cs_python_layout {
    uint16_t minor, word_size, free_threaded;
    uint16_t thread_next, thread_handle, thread_frame, thread_cframe, thread_active_bit;
    uint16_t cframe_frame, cframe_previous;
    uint16_t frame_previous, frame_code, frame_position, frame_owner, frame_is_entry,
        frame_copy_index;
    uint16_t owner_generator, owner_entry;
    uint16_t code_file, code_name, code_first_line, code_lines, code_first_traceable, code_bytecode;
    uint16_t code_copies, copies_entries;
    uint16_t object_type, type_base, type_dealloc, bytes_size, bytes_data;
    uint16_t text_length, text_kind_bit, text_compact_bit, text_ascii_bit;
    uint16_t text_ascii_data, text_compact_data, text_data_pointer;
};

struct cs_python {
    uintptr_t start, end; /* of the interpreter's module; 0 if the process has none */
    char version[24];
    unsigned minor;
    bool free_threaded;
    bool frames_known;
    struct cs_python_layout layout;
    uintptr_t code_type, text_type;
    uintptr_t (*this_thread_state)(void);
};

extern struct cs_python cs_python;

/* Looks for an interpreter unless one is known already. */
void cs_python_find(void);

bool cs_python_is_finalizing(void);

/* A thread has a state in each interpreter that it has entered. Start with `*index` 0. */
uintptr_t cs_python_next_state_of(uint32_t thread_id, size_t *index);

/* Notes which thread each state belongs to, for cs_python_thread_state(). Needs the dump lock. */
void cs_python_list_threads(void);
uintptr_t cs_python_listed_thread(size_t index); /* 0 after the last */
bool cs_python_holds_gil(uintptr_t state);

CS_INLINE bool cs_python_contains(uintptr_t address) {
    return cs_within(address, cs_python.start, cs_python.end);
}

CS_INLINE unsigned cs_python_bits(uintptr_t object, unsigned first_bit, unsigned count) {
    return cs_peek32(object + first_bit / 8) >> first_bit % 8 & ((1U << count) - 1);
}

CS_INLINE uintptr_t cs_python_thread_handle(uintptr_t state) {
    return (unsigned long)cs_peek(state + cs_python.layout.thread_handle);
}

CS_INLINE uintptr_t cs_python_top_frame(uintptr_t state) {
    const struct cs_python_layout *layout = &cs_python.layout;
    if (layout->thread_frame) return cs_peek(state + layout->thread_frame);
    return cs_peek(cs_peek(state + layout->thread_cframe) + layout->cframe_frame);
}
