#include "cpython/interpreter.h"

#include "target/modules.h"

struct cs_python cs_python;

static const struct cs_python_layout layouts[] = {
#include CS_PYTHON_LAYOUTS
};

/* Before 3.11 no variable holds the version, so each is known by a symbol that it added. */
static const struct {
    const char *symbol;
    uint8_t major, minor;
} old_versions[] = {
    {"Py_NewRef", 3, 10},    {"PyFrame_GetCode", 3, 9}, {"PyConfig_Clear", 3, 8},
    {"PyContext_New", 3, 7}, {"PyOS_FSPath", 3, 6},     {"PyString_Type", 2, 7},
};

/* Returns whether the structures are final, which they are from the first release candidate. */
static bool read_version(const struct cs_module *module) {
    enum { CANDIDATE = 0xc };
    uintptr_t variable = cs_module_symbol(module, "Py_Version");
    if (variable) {
        uint32_t number = cs_peek32(variable); /* in the form of PY_VERSION_HEX */
        cs_python.major = number >> 24;
        cs_python.minor = number >> 16 & 255;
        return (number >> 4 & 15) >= CANDIDATE;
    }
    for (size_t i = 0; i < CS_COUNT(old_versions); i++) {
        if (!cs_module_symbol(module, old_versions[i].symbol)) continue;
        cs_python.major = old_versions[i].major;
        cs_python.minor = old_versions[i].minor;
        return true;
    }
    return false;
}

void cs_python_version(char *text, size_t capacity) {
    struct cs_text version = cs_text_in(text, capacity);
    struct cs_module module;
    if (!cs_python.major || !cs_module_at(cs_python.start, &module)) {
        CS_TEXT_ADD(&version, "unknown");
        return;
    }
    cs_text_add_decimal(&version, cs_python.major);
    cs_text_add_char(&version, '.');
    cs_text_add_decimal(&version, cs_python.minor);
    cs_text_add_char(&version, '.');
    uintptr_t variable = cs_module_symbol(&module, "Py_Version");
    if (variable)
        cs_text_add_decimal(&version, cs_peek32(variable) >> 8 & 255);
    else if (!cs_module_add_version_after(&module, text, &version))
        cs_text_cut(&version, version.length - 1);
}

/* From 3.13 the runtime begins with a table of offsets for debuggers. That is right for every
 * build, so our layout says only where in the table to look. */
static void look_up_offsets(struct cs_python_layout *layout) {
    uint32_t *offsets[] = {&layout->runtime_interpreters, &layout->runtime_finalizing,
                           &layout->interpreter_next,     &layout->interpreter_threads,
                           &layout->interpreter_modules,  &layout->interpreter_collector};
    for (size_t i = 0; i < CS_COUNT(offsets); i++)
        *offsets[i] = cs_peek32(cs_python.runtime + *offsets[i]);
}

static void choose_layout(void) {
    for (const struct cs_python_layout *layout = layouts; layout < layouts + CS_COUNT(layouts);
         layout++) {
        if (layout->minor != cs_python.minor || layout->word_size != CS_WORD ||
            layout->free_threaded != cs_python.free_threaded)
            continue;
        cs_python.layout = *layout;
        if (layout->has_debug_offsets) look_up_offsets(&cs_python.layout);
        atomic_thread_fence(memory_order_release);
        cs_python.frames_known = true;
    }
}

void cs_python_find(void) {
    struct cs_module module;
    if (cs_python.start) return;
    uintptr_t function = cs_module_symbol(NULL, "PyInterpreterState_Head");
    if (!function || !cs_module_at(function, &module)) return;
    cs_python.start = module.start;
    cs_python.end = module.end;
    cs_python.free_threaded = cs_module_symbol(&module, "_Py_MergeZeroLocalRefcount");
    cs_python.this_thread_state =
        (uintptr_t (*)(void))cs_module_symbol(&module, "PyGILState_GetThisThreadState");
    /* A program that embeds Python may hold the only live copy of a variable. */
    cs_python.runtime = cs_module_symbol(NULL, "_PyRuntime");
    cs_python.code_type = cs_module_symbol(NULL, "PyCode_Type");
    cs_python.text_type = cs_module_symbol(NULL, "PyUnicode_Type");
    if (read_version(&module) && cs_python.major == 3 && cs_python.this_thread_state &&
        cs_python.runtime && cs_python.code_type && cs_python.text_type)
        choose_layout();
}

bool cs_python_is_finalizing(void) {
    return cs_python.frames_known &&
           cs_peek(cs_python.runtime + cs_python.layout.runtime_finalizing);
}
