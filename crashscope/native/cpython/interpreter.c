#include "cpython/interpreter.h"

#include "target/modules.h"
#include "target/threads.h"

struct cs_python cs_python;

static const struct cs_python_layout layouts[] = {
#include CS_PYTHON_LAYOUTS
};

/* All of these are plain reads that take no lock. */
static struct {
    uintptr_t (*first_interpreter)(void);
    uintptr_t (*next_interpreter)(uintptr_t interpreter);
    uintptr_t (*first_thread)(uintptr_t interpreter);
    uintptr_t (*gil_holder)(void); /* until 3.11 */
    int (*is_finalizing)(void);
} api;

static struct {
    uintptr_t state;
    uint32_t id;
} threads[1 << 14];
static size_t thread_count;

#define BIND(function, module, name)                                                               \
    ((function) = (__typeof__(function))cs_module_symbol(module, name))

/* Returns whether the structures are final, which they are from the first release candidate. */
static bool read_version(const struct cs_module *module) {
    enum { CANDIDATE = 0xc };
    struct cs_text version = cs_text_in(cs_python.version, sizeof cs_python.version);
    uintptr_t number = cs_module_symbol(module, "Py_Version");
    if (number) {
        uint32_t parts = cs_peek32(number);
        for (int shift = 24; shift >= 8; shift -= 8) {
            cs_text_add_decimal(&version, parts >> shift & 255);
            if (shift > 8) cs_text_add_char(&version, '.');
        }
        cs_python.minor = parts >> 16 & 255;
        return parts >> 24 == 3 && (parts >> 4 & 15) >= CANDIDATE;
    }
    const char *(*describe)(void);
    if (!BIND(describe, module, "Py_GetVersion")) return false;
    const char *description = describe(), *minor = description + 2;
    cs_text_add_bytes(&version, description, strcspn(description, " "));
    cs_python.minor = (unsigned)cs_parse_number(&minor, 10);
    return description[0] == '3';
}

static bool bind_api(const struct cs_module *module) {
    if (!BIND(api.is_finalizing, module, "Py_IsFinalizing"))
        BIND(api.is_finalizing, module, "_Py_IsFinalizing");
    BIND(api.gil_holder, module, "_PyThreadState_UncheckedGet");
    /* A program that embeds Python may hold the only live copy of these. */
    cs_python.code_type = cs_module_symbol(NULL, "PyCode_Type");
    cs_python.text_type = cs_module_symbol(NULL, "PyUnicode_Type");
    return cs_python.code_type && cs_python.text_type &&
           BIND(api.next_interpreter, module, "PyInterpreterState_Next") &&
           BIND(api.first_thread, module, "PyInterpreterState_ThreadHead") &&
           BIND(cs_python.this_thread_state, module, "PyGILState_GetThisThreadState");
}

void cs_python_find(void) {
    struct cs_module module;
    if (cs_python.start || !BIND(api.first_interpreter, NULL, "PyInterpreterState_Head") ||
        !cs_module_at((uintptr_t)api.first_interpreter, &module))
        return;
    cs_python.start = module.start;
    cs_python.end = module.end;
    cs_python.free_threaded = cs_module_symbol(&module, "_Py_MergeZeroLocalRefcount");
    bool is_final = read_version(&module);
    if (!bind_api(&module) || !is_final) return;
    for (const struct cs_python_layout *layout = layouts; layout < layouts + CS_COUNT(layouts);
         layout++) {
        if (layout->minor != cs_python.minor || layout->word_size != CS_WORD ||
            layout->free_threaded != cs_python.free_threaded)
            continue;
        cs_python.layout = *layout;
        atomic_thread_fence(memory_order_release);
        cs_python.frames_known = true;
    }
}

bool cs_python_is_finalizing(void) { return api.is_finalizing && api.is_finalizing(); }

bool cs_python_holds_gil(uintptr_t state) {
    if (cs_python.layout.thread_active_bit)
        return cs_python_bits(state, cs_python.layout.thread_active_bit, 1);
    return api.gil_holder && api.gil_holder() == state;
}

void cs_python_list_threads(void) {
    enum { MOST_INTERPRETERS = 1024 };
    thread_count = 0;
    if (!cs_python.frames_known) return;
    uintptr_t interpreter = api.first_interpreter();
    for (int seen = 0; interpreter && seen < MOST_INTERPRETERS; seen++) {
        for (uintptr_t state = api.first_thread(interpreter);
             state && thread_count < CS_COUNT(threads);
             state = cs_peek(state + cs_python.layout.thread_next)) {
            threads[thread_count].state = state;
            threads[thread_count].id = cs_os_thread_id_of(cs_python_thread_handle(state));
            thread_count++;
        }
        interpreter = api.next_interpreter(interpreter);
    }
}

uintptr_t cs_python_listed_thread(size_t index) {
    return index < thread_count ? threads[index].state : 0;
}

uintptr_t cs_python_next_state_of(uint32_t thread_id, size_t *index) {
    for (; *index < thread_count; ++*index)
        if (threads[*index].id == thread_id) return threads[(*index)++].state;
    return 0;
}
