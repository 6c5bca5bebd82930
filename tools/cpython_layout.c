/* Prints one row of crashscope/native/cpython/layouts.inc for the headers it is compiled with. */
#define Py_BUILD_CORE 1

/* The rows for i386 come from the headers of a 64-bit build, whose configuration differs in these.
 */
#ifdef __i386__
#include <pyconfig.h>
#undef SIZEOF_LONG
#undef SIZEOF_SIZE_T
#undef SIZEOF_VOID_P
#undef HAVE_GCC_UINT128_T
#define SIZEOF_LONG 4
#define SIZEOF_SIZE_T 4
#define SIZEOF_VOID_P 4
#endif

#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_mimalloc.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf("    ." #name " = %d,\n", (int)(value))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))

/* A bit field has no offset, so set it in an empty structure and see which bit changed. */
#define BIT(name, type, member, value)                                                             \
    do {                                                                                           \
        static type probe;                                                                         \
        probe.member = value;                                                                      \
        int bit = 0;                                                                               \
        while (!(((unsigned char *)&probe)[bit / 8] >> bit % 8 & 1)) bit++;                        \
        VALUE(name, bit);                                                                          \
    } while (0)

static void print_runtime(void) {
#if PY_MINOR_VERSION >= 13
    VALUE(has_debug_offsets, 1);
    OFFSET(runtime_interpreters, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
    OFFSET(runtime_finalizing, _PyRuntimeState, debug_offsets.runtime_state.finalizing);
    OFFSET(interpreter_next, _PyRuntimeState, debug_offsets.interpreter_state.next);
    OFFSET(interpreter_threads, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
    OFFSET(interpreter_modules, _PyRuntimeState, debug_offsets.interpreter_state.imports_modules);
    OFFSET(interpreter_collector, _PyRuntimeState, debug_offsets.interpreter_state.gc);
#else
    /* No lock comes before these in their structures, so they hold for every CPU and C library. */
    OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
    OFFSET(runtime_main_interpreter, _PyRuntimeState, interpreters.main);
    OFFSET(runtime_finalizing, _PyRuntimeState, _finalizing);
    OFFSET(interpreter_next, PyInterpreterState, next);
    OFFSET(interpreter_collector, PyInterpreterState, gc);
#if PY_MINOR_VERSION == 12
    OFFSET(interpreter_modules, PyInterpreterState, imports.modules);
#else
    OFFSET(interpreter_modules, PyInterpreterState, modules);
#endif
#if PY_MINOR_VERSION == 10
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
#else
    OFFSET(interpreter_threads, PyInterpreterState, threads.head);
#endif
#endif
}

static void print_thread(void) {
    OFFSET(thread_next, PyThreadState, next);
    OFFSET(thread_interpreter, PyThreadState, interp);
    OFFSET(thread_context_switches, PyThreadState, context_ver);
    OFFSET(thread_handle, PyThreadState, thread_id);
#if PY_MINOR_VERSION == 10
    OFFSET(thread_frame, PyThreadState, frame);
    OFFSET(thread_cframe, PyThreadState, cframe);
    OFFSET(cframe_previous, CFrame, previous);
#elif PY_MINOR_VERSION <= 12
    OFFSET(thread_cframe, PyThreadState, cframe);
    OFFSET(cframe_frame, _PyCFrame, current_frame);
    OFFSET(cframe_previous, _PyCFrame, previous);
#else
    OFFSET(thread_frame, PyThreadState, current_frame);
#endif
#if PY_MINOR_VERSION >= 12
    BIT(thread_active_bit, PyThreadState, _status.active, 1);
#endif
}

static void print_frame(void) {
#if PY_MINOR_VERSION == 10
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_position, PyFrameObject, f_lasti);
#else
    OFFSET(frame_previous, _PyInterpreterFrame, previous);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    VALUE(owner_generator, FRAME_OWNED_BY_GENERATOR);
#if PY_MINOR_VERSION <= 12
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_position, _PyInterpreterFrame, prev_instr);
#else
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION <= 13
    VALUE(owner_entry, FRAME_OWNED_BY_CSTACK);
#else
    VALUE(owner_entry, FRAME_OWNED_BY_INTERPRETER);
#endif
#endif
}

static void print_objects(void) {
    OFFSET(object_type, PyObject, ob_type);
    OFFSET(type_base, PyTypeObject, tp_base);
    OFFSET(type_dealloc, PyTypeObject, tp_dealloc);
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
    OFFSET(code_lines, PyCodeObject, co_linetable);
#if PY_MINOR_VERSION == 10
    OFFSET(code_name, PyCodeObject, co_name);
#else
    OFFSET(code_name, PyCodeObject, co_qualname);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_bytecode, PyCodeObject, co_code_adaptive);
#endif
    OFFSET(bytes_size, PyVarObject, ob_size);
    OFFSET(bytes_data, PyBytesObject, ob_sval);
    OFFSET(text_length, PyASCIIObject, length);
    BIT(text_kind_bit, PyASCIIObject, state.kind, 1);
    BIT(text_compact_bit, PyASCIIObject, state.compact, 1);
    BIT(text_ascii_bit, PyASCIIObject, state.ascii, 1);
    VALUE(text_ascii_data, sizeof(PyASCIIObject));
    VALUE(text_compact_data, sizeof(PyCompactUnicodeObject));
    OFFSET(text_data_pointer, PyUnicodeObject, data);
}

static void print_variables(void) {
    OFFSET(code_stack_size, PyCodeObject, co_stacksize);
    OFFSET(code_constants, PyCodeObject, co_consts);
#if PY_MINOR_VERSION == 10
    OFFSET(frame_globals, PyFrameObject, f_globals);
    OFFSET(frame_locals, PyFrameObject, f_localsplus);
    OFFSET(frame_block_count, PyFrameObject, f_iblock);
    OFFSET(frame_block_levels, PyFrameObject, f_blockstack[0].b_level);
    VALUE(block_size, sizeof(PyTryBlock));
    OFFSET(code_local_names, PyCodeObject, co_varnames);
    OFFSET(code_cell_names, PyCodeObject, co_cellvars);
    OFFSET(code_free_names, PyCodeObject, co_freevars);
#else
    OFFSET(frame_globals, _PyInterpreterFrame, f_globals);
    OFFSET(frame_locals, _PyInterpreterFrame, localsplus);
    OFFSET(frame_object_frame, PyFrameObject, f_frame);
    OFFSET(code_local_names, PyCodeObject, co_localsplusnames);
    OFFSET(code_handlers, PyCodeObject, co_exceptiontable);
#endif
}

static void print_generators(void) {
#if PY_MINOR_VERSION == 10
    OFFSET(generator_frame, PyGenObject, gi_frame);
    OFFSET(generator_state, PyFrameObject, f_state);
    OFFSET(frame_stack_top, PyFrameObject, f_stackdepth);
#else
    OFFSET(generator_frame, PyGenObject, gi_iframe);
    OFFSET(generator_state, PyGenObject, gi_frame_state);
#if PY_MINOR_VERSION <= 13
    OFFSET(frame_stack_top, _PyInterpreterFrame, stacktop);
#else
    OFFSET(frame_stack_top, _PyInterpreterFrame, stackpointer);
#endif
#endif
    VALUE(state_created, FRAME_CREATED);
    VALUE(state_executing, FRAME_EXECUTING);
}

static void print_containers(void) {
    OFFSET(tuple_items, PyTupleObject, ob_item);
    OFFSET(list_items, PyListObject, ob_item);
    OFFSET(set_mask, PySetObject, mask);
    OFFSET(set_table, PySetObject, table);
    OFFSET(dict_keys, PyDictObject, ma_keys);
    OFFSET(dict_values, PyDictObject, ma_values);
#if PY_MINOR_VERSION == 10
    /* No header has this version's keys. They start with five words. */
    VALUE(keys_slot_count, 1 * sizeof(void *));
    VALUE(keys_entry_count, 4 * sizeof(void *));
    VALUE(keys_indices, 5 * sizeof(void *));
#else
    OFFSET(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    OFFSET(keys_kind, PyDictKeysObject, dk_kind);
    OFFSET(keys_entry_count, PyDictKeysObject, dk_nentries);
    OFFSET(keys_indices, PyDictKeysObject, dk_indices);
    OFFSET(values_items, PyDictValues, values);
#endif
}

static void print_instances(void) {
    VALUE(object_size, sizeof(PyObject));
    OFFSET(type_name, PyTypeObject, tp_name);
    OFFSET(type_flags, PyTypeObject, tp_flags);
    OFFSET(type_basic_size, PyTypeObject, tp_basicsize);
    OFFSET(type_item_size, PyTypeObject, tp_itemsize);
    OFFSET(type_members, PyTypeObject, tp_members);
    OFFSET(type_dict_offset, PyTypeObject, tp_dictoffset);
    OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
#if PY_MINOR_VERSION >= 13
    VALUE(managed_dict, MANAGED_DICT_OFFSET);
    OFFSET(values_capacity, PyDictValues, capacity);
    OFFSET(values_valid, PyDictValues, valid);
#elif PY_MINOR_VERSION >= 11
    VALUE(managed_dict, -3 * (int)sizeof(void *));
#endif
}

/* heap/leaks/python_mimalloc.c knows more of this version of mimalloc than its headers tell. */
static void print_mimalloc(void) {
#if defined(WITH_MIMALLOC) && MI_MALLOC_VERSION == 212
    OFFSET(segment_cookie, mi_segment_t, cookie);
    OFFSET(segment_used, mi_segment_t, used);
    OFFSET(segment_slices, mi_segment_t, segment_slices);
    OFFSET(segment_descriptors, mi_segment_t, slices);
    VALUE(span_descriptor_size, sizeof(mi_slice_t));
    OFFSET(span_slices, mi_slice_t, slice_count);
    OFFSET(span_offset, mi_slice_t, slice_offset);
    OFFSET(span_block_size, mi_slice_t, xblock_size);
    OFFSET(page_capacity, mi_page_t, capacity);
    OFFSET(page_reserved, mi_page_t, reserved);
    OFFSET(page_used, mi_page_t, used);
    OFFSET(page_free, mi_page_t, free);
    OFFSET(page_local_free, mi_page_t, local_free);
    OFFSET(page_thread_free, mi_page_t, xthread_free);
#endif
}

int main(void) {
    printf("{\n");
    VALUE(minor, PY_MINOR_VERSION);
    VALUE(word_size, sizeof(void *));
#ifdef Py_GIL_DISABLED
    VALUE(free_threaded, 1);
    OFFSET(frame_copy_index, _PyInterpreterFrame, tlbc_index);
    OFFSET(code_copies, PyCodeObject, co_tlbc);
    OFFSET(copies_entries, _PyCodeArray, entries);
#endif
    print_runtime();
    print_thread();
    print_frame();
    print_objects();
    print_variables();
    print_generators();
    print_containers();
    print_instances();
    print_mimalloc();
    printf("},\n");
    return 0;
}
