#include "capture/format/distributions.h"

#include "capture/format/records.h"
#include "cpython/installed_code.h"
#include "cpython/interpreter.h"
#include "os/os.h"
#include "state/settings.h"
#include "target/modules.h"
#include "target/target.h"

static char folders[8][1024];
static size_t folder_count;

void cs_distributions_start(void) { folder_count = 0; }

void cs_distributions_notice(const char *path) {
    size_t length = cs_packages_folder_length(path);
    if (!length || folder_count == CS_COUNT(folders)) return;
    struct cs_text folder = cs_text_in(folders[folder_count], sizeof folders[0]);
    cs_text_add_bytes(&folder, path, length);
    for (size_t i = 0; i < folder_count; i++)
        if (strcmp(folders[i], folder.data) == 0) return;
    folder_count++;
}

/* PREFIX/bin/python, and every script that pip puts beside it, uses PREFIX's packages. */
static void notice_environment(void) {
    char program[CS_PATH_SIZE];
    cs_target_program_as_started(program, sizeof program);
    CS_TEXT(folder, CS_PATH_SIZE);
    cs_text_add_bytes(&folder, program, (size_t)(cs_file_name(program) - program));
    if (!cs_ends_with(folder.data, "/bin/")) return;
    cs_text_cut(&folder, folder.length - strlen("bin/"));
    CS_TEXT_ADD(&folder, "lib/python3.");
    cs_text_add_decimal(&folder, cs_python.minor);
    CS_TEXT_ADD(&folder, cs_python.free_threaded ? "t" : "", "/site-packages/");
    cs_distributions_notice(folder.data);
}

/* "NAME-VERSION.dist-info" or "NAME-VERSION[-py3.X].egg-info" */
static void add_distribution(const char *entry, void *written) {
    if (!cs_ends_with(entry, ".dist-info") && !cs_ends_with(entry, ".egg-info")) return;
    const char *version = strchr(entry, '-'), *end = strrchr(entry, '.');
    if (version > end) return;
    const char *tag = strchr(version + 1, '-');
    CS_TEXT(item, 256);
    cs_text_add_bytes(&item, entry, (size_t)(CS_MIN(tag, end) - entry));
    *(bool *)written &= cs_list_add(item.data);
}

void cs_write_distributions(const struct cs_trigger *trigger) {
    (void)trigger;
    if (!cs_python.start) return;
    notice_environment();
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        char path[CS_PATH_SIZE];
        cs_module_path(&module, path, sizeof path);
        if (!cs_is_own_code(module.start)) cs_distributions_notice(path);
    }
    bool written = true;
    for (size_t i = 0; i < folder_count; i++) {
        cs_record("distributions");
        cs_field_text("folder", folders[i]);
        cs_field_list("list");
        cs_os_list_folder(cs_target_file(folders[i]), add_distribution, &written);
        written &= cs_record_end();
    }
    if (!written) cs_note("Not all installed distributions fit in the dump.");
}
