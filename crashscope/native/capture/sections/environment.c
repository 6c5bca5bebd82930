/* What a maintainer would ask about the process and the machine. */
#include "capture/format/definitions.h"
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "heap/model/system.h"
#include "os/os.h"
#include "state/settings.h"
#include "target/libc.h"
#include "target/target.h"

static void add_fact(const char *key, void (*find)(char *text, size_t capacity)) {
    char text[CS_PATH_SIZE];
    find(text, sizeof text);
    cs_field_text(key, text);
}

void cs_write_process(const struct cs_trigger *trigger) {
    (void)trigger;
    cs_record("process");
    cs_field_decimal("pid", cs_target_process_id());
    cs_field_decimal("parent", cs_target_parent_id());
    cs_field_decimal("time", cs_target_unix_time());
    if (!CS_OUTSIDE || cs_settings.started_ms)
        cs_field_decimal("uptime-ms", (int64_t)(cs_os_monotonic_ms() - cs_settings.started_ms));
    cs_field_text("os", cs_os_name);
    cs_field_text("arch", cs_target_cpu());
    add_fact("program", cs_target_program);
    add_fact("folder", cs_target_working_folder);
    cs_field_text("heap", cs_settings.heap_level ? cs_settings.heap_level : "off");
    cs_field_decimal("page-size", (int64_t)cs_target_page_size());
    cs_field_decimal("interposed", cs_settings.interposed);
    cs_record_end();
}

static void write_python(void) {
    cs_record("python");
    add_fact("version", cs_python_version);
    cs_field_decimal("free-threaded", cs_python.free_threaded);
    cs_field_decimal("frames", cs_python.frames_known);
    cs_field_decimal("finalizing", cs_python_is_finalizing());
    cs_record_end();
}

static void add_cpu_feature(const char *name) { cs_list_add(name); }

void cs_write_system(const struct cs_trigger *trigger) {
    (void)trigger;
    if (cs_python.start) write_python();
    cs_record("system");
    cs_field_text("crashscope", CS_VERSION);
    add_fact("libc", cs_os_libc);
    if (!CS_OUTSIDE || cs_target_id_in_proc()) add_fact("kernel", cs_os_kernel);
    if (CS_OUTSIDE) { /* the rest describes this system, which need not be the target's */
        cs_record_end();
        return;
    }
    add_fact("distribution", cs_os_distribution);
    cs_field_text("allocator", cs_os_allocator_name());
    add_fact("cpu", cs_arch_cpu_name);
    cs_record_end();
    cs_record("system");
    cs_field_list("cpu-features");
    cs_arch_each_cpu_feature(add_cpu_feature);
    cs_record_end();
}

void cs_write_other_modules(const struct cs_trigger *trigger) {
    (void)trigger;
    bool written = true;
    cs_record("other-modules");
    cs_field_list("list");
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        char path[CS_PATH_SIZE];
        cs_module_path(&module, path, sizeof path);
        if (*path && !cs_module_is_defined(&module)) written &= cs_list_add(cs_file_name(path));
    }
    if (!cs_record_end() || !written) cs_note("Not all module names fit in the dump.");
}
