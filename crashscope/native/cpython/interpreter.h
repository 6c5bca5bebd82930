/* Finding CPython in the target.
 *
 * The files of cpython/ only read the target's memory and never call the interpreter, so they work
 * as well on another process or a core file. They need no Python.h: tools/cpython_layouts.py has
 * made a table of each version's offsets. Every read is a peek, because the thread that owns a
 * structure may be changing it, and what cannot be read comes out as 0 or as empty text. */
#pragma once

#include "base/text.h"
#include "target/memory.h"

/* Offsets in bytes, or in bits where named so, under the name STRUCTURE_FIELD. One that a version
 * lacks is 0. tools/cpython_layout.c has CPython's own name for each. */
struct cs_python_layout {
    uint32_t runtime_interpreters, runtime_finalizing, interpreter_next, interpreter_threads;
    uint32_t interpreter_modules, interpreter_collector;
    uint16_t minor, word_size, free_threaded;
    uint16_t has_debug_offsets, runtime_main_interpreter;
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
    uint16_t thread_interpreter, frame_globals, frame_locals, frame_stack_top, frame_object_frame;
    uint16_t thread_context_switches;
    uint16_t frame_block_count, frame_block_levels, block_size;
    uint16_t code_local_names, code_cell_names, code_free_names;
    uint16_t code_stack_size, code_constants, code_handlers;
    uint16_t generator_frame, generator_state;
    int16_t state_created, state_executing;
    uint16_t tuple_items, list_items, set_mask, set_table, dict_keys, dict_values;
    uint16_t keys_slot_count, keys_log2_index_bytes, keys_kind, keys_entry_count, keys_indices;
    uint16_t values_items, values_capacity, values_valid;
    uint16_t object_size, type_name, type_flags, type_basic_size, type_item_size, type_members;
    uint16_t type_dict_offset, type_shared_keys;
    int16_t managed_dict;
    /* Of mimalloc. */
    uint16_t segment_cookie, segment_used, segment_slices, segment_descriptors;
    uint16_t span_descriptor_size, span_slices, span_offset, span_block_size;
    uint16_t page_capacity, page_reserved, page_used, page_free, page_local_free, page_thread_free;
};

struct cs_python {
    uintptr_t start, end;  /* of the interpreter's module; 0 if the target has none */
    unsigned major, minor; /* 0 if unknown */
    bool free_threaded;
    bool frames_known; /* we have this build's layout; without it no structure may be read */
    struct cs_python_layout layout;
    uintptr_t runtime, code_type, text_type; /* _PyRuntime, PyCode_Type and PyUnicode_Type */
    /* PyGILState_GetThisThreadState(). Only hooks call it, since they run inside the target. */
    uintptr_t (*this_thread_state)(void);
};

extern struct cs_python cs_python;

enum { CS_MOST_INTERPRETERS = 1024 }; /* a damaged list of them may be a circle */

/* Fills in cs_python, unless an interpreter is known already. */
void cs_python_find(void);

/* As "3.12.1". For an old version this searches the interpreter's constants, so it is for dumps. */
void cs_python_version(char *text, size_t capacity);

/* Whether Py_Finalize() has begun; false if that cannot be told. */
bool cs_python_is_finalizing(void);

CS_INLINE bool cs_python_contains(uintptr_t address) {
    return cs_within(address, cs_python.start, cs_python.end);
}

/* A bit field of a structure. */
CS_INLINE unsigned cs_python_bits(uintptr_t object, unsigned first_bit, unsigned count) {
    return cs_peek32(object + first_bit / 8) >> first_bit % 8 & ((1U << count) - 1);
}

/* What threading.get_ident() gives on the state's thread: on Linux, its pthread_t. */
CS_INLINE uintptr_t cs_python_thread_handle(uintptr_t state) {
    return (unsigned long)cs_peek(state + cs_python.layout.thread_handle);
}

/* The innermost frame of a thread state, or 0. */
CS_INLINE uintptr_t cs_python_top_frame(uintptr_t state) {
    const struct cs_python_layout *layout = &cs_python.layout;
    if (layout->thread_frame) return cs_peek(state + layout->thread_frame);
    return cs_peek(cs_peek(state + layout->thread_cframe) + layout->cframe_frame);
}

/* From 3.14 the low bits of a frame's references are flags. */
CS_INLINE uintptr_t cs_python_frame_code(uintptr_t frame) {
    return cs_peek(frame + cs_python.layout.frame_code) & ~(uintptr_t)3;
}

/* It rises whenever an event loop enters or leaves a callback, and whenever greenlets switch. */
CS_INLINE uintptr_t cs_python_context_switches(uintptr_t state) {
    return state ? cs_peek(state + cs_python.layout.thread_context_switches) : 0;
}
