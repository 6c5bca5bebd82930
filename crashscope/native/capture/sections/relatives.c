/* What a stuck process may be waiting for outside itself. */
#include "target/relatives.h"
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "cpython/threading.h"
#include "os/os.h"
#include "target/target.h"

static void add_process_fields(const char *key, const char *name_key, uint32_t process) {
    char name[64];
    cs_os_process_name(process, name, sizeof name);
    cs_field_decimal(key, process == cs_target_id_in_proc() ? cs_target_process_id() : process);
    cs_field_text(name_key, name);
}

static void write_pipe(const struct cs_full_pipe *pipe) {
    cs_record("full-pipe");
    add_process_fields("writer", "writer-name", pipe->writer);
    if (pipe->reader) add_process_fields("reader", "reader-name", pipe->reader);
    cs_record_end();
}

void cs_write_relatives(const struct cs_trigger *trigger) {
    if (!cs_tells_of_waits(trigger) && !trigger->fault) return;
    if (cs_target_is_forked()) {
        cs_record("forked");
        if (cs_python.frames_known) cs_field_size("gone-threads", cs_python_count_gone_threads());
        cs_record_end();
    }
    if (cs_tells_of_waits(trigger)) cs_each_full_pipe(write_pipe);
}
