/* The names that Python gave to threads. They are listed apart from the threads, so that those of a
 * pool can still share one record. */
#include "capture/format/python_names.h"
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "cpython/threading.h"
#include "cpython/threads.h"

void cs_write_thread_names(const struct cs_trigger *trigger) {
    if (!cs_python.frames_known || (trigger->request && trigger->request->without_threads)) return;
    cs_record("thread-names");
    cs_field_list("list");
    uintptr_t state;
    for (size_t i = 0; (state = cs_python_listed_thread(i)); i++) {
        uint32_t id = cs_python_thread_with_handle(cs_python_thread_handle(state));
        const char *name = cs_shown_python_name(cs_python_thread_name(id));
        CS_TEXT(item, 200);
        cs_text_add_decimal(&item, id);
        CS_TEXT_ADD(&item, ":", name);
        if (*name && !cs_list_add(item.data)) return;
    }
    cs_record_end();
}
