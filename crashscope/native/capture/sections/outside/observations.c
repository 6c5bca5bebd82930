/* What only the process that looks from outside can know. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "target/outside/target.h"

void cs_write_observations(const struct cs_trigger *trigger) {
    (void)trigger;
    for (size_t index = 0;; index++) {
        char note[1024] = "";
        cs_outside->get_note(index, note, sizeof note);
        if (!*note) break;
        cs_note(note);
    }
    if (cs_outside_library.start && !cs_outside_has_tables)
        cs_note("The process has another version of crashscope, whose records cannot be read.");
}
