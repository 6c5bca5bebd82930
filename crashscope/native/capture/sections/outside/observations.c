/* What only the process that looks from outside can know. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "target/outside/target.h"

static void write_sleepers(void) {
    cs_record("asleep");
    cs_field_list("ids");
    for (size_t i = 0; i < cs_outside->thread_count; i++) {
        CS_TEXT(id, 16);
        cs_text_add_decimal(&id, cs_outside->threads[i].id);
        if (cs_outside->threads[i].is_asleep) cs_list_add(id.data);
    }
    cs_record_end();
}

void cs_write_observations(const struct cs_trigger *trigger) {
    for (size_t index = 0;; index++) {
        char note[1024] = "";
        cs_outside->get_note(index, note, sizeof note);
        if (!*note) break;
        cs_note(note);
    }
    if (cs_outside_library.start && !cs_outside_has_tables)
        cs_note("The process has another version of crashscope, whose records cannot be read.");
    if (!trigger->fault) write_sleepers();
}
