/* Python's familiar traceback, in faulthandler's form. Enabling faulthandler itself would change
 * the program: it takes every fault for fatal, and the program's own enable() would do nothing. */
#include "capture/sections/sections.h"
#include "cpython/code.h"
#include "cpython/frames.h"
#include "cpython/threads.h"
#include "os/os.h"
#include "target/modules.h"

/* faulthandler has the same limits. */
enum { MOST_FRAMES = 100, MOST_THREADS = 100 };

/* Once a write has failed or timed out, the rest are not tried. */
static bool readers_gone;

static void print(const struct cs_text *line) {
    readers_gone = readers_gone || !cs_os_write_error(line->data, line->length);
}

static void print_frame(const struct cs_python_frame *frame) {
    struct cs_python_names names;
    cs_python_code_names(frame->code, &names);
    CS_TEXT(line, 2 * sizeof names);
    CS_TEXT_ADD(&line, "  File \"");
    cs_text_add_printable(&line, names.file);
    CS_TEXT_ADD(&line, "\", line ");
    cs_text_add_decimal(&line, cs_python_frame_line(frame));
    CS_TEXT_ADD(&line, " in ");
    cs_text_add_printable(&line, names.function);
    cs_text_add_char(&line, '\n');
    print(&line);
}

static void print_thread(const char *title, uintptr_t state) {
    CS_TEXT(line, 100);
    CS_TEXT_ADD(&line, "\n", title, " 0x");
    cs_text_add_hex(&line, cs_python_thread_handle(state), 2 * sizeof(long));
    CS_TEXT_ADD(&line, " (most recent call first):\n");
    print(&line);
    int count = 0;
    for (struct cs_python_walk walk = cs_python_walk_from(state);
         count <= MOST_FRAMES && cs_python_walk_step(&walk);)
        if (cs_python_frame_is_real(&walk.frame) && count++ < MOST_FRAMES) print_frame(&walk.frame);
    cs_text_cut(&line, 0);
    CS_TEXT_ADD(&line, count == 0 ? "  <no Python frame>\n" : count > MOST_FRAMES ? "  ...\n" : "");
    print(&line);
}

/* For a version whose frames we cannot read, the interpreter prints them if it offers to. */
static void ask_interpreter(void) {
    uintptr_t printer = cs_module_symbol(NULL, "PyUnstable_DumpTraceback");
    if (!printer) printer = cs_module_symbol(NULL, "_Py_DumpTraceback");
    uintptr_t state = cs_python.this_thread_state ? cs_python.this_thread_state() : 0;
    if (printer && state && !readers_gone) ((void (*)(int, uintptr_t))printer)(2, state);
}

void cs_print_traceback(const struct cs_trigger *trigger) {
    if (!cs_python.start || trigger->fault->traceback_shown) return;
    CS_TEXT(line, 100);
    CS_TEXT_ADD(&line, "Fatal Python error: ", trigger->fault->description, "\n");
    readers_gone = false;
    print(&line);
    if (!cs_python.frames_known) {
        ask_interpreter();
        return;
    }
    uintptr_t current = cs_python_thread_state(cs_os_thread_id()), state;
    for (size_t i = 0; i < MOST_THREADS && (state = cs_python_listed_thread(i)); i++)
        if (state != current) print_thread("Thread", state);
    if (current) print_thread("Current thread", current);
}
