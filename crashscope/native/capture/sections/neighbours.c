/* Which other native code shares the process with the code that crashed. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "cpython/installed_code.h"
#include "cpython/interpreter.h"
#include "os/os.h"
#include "target/mappings.h"
#include "target/modules.h"

/* Python imports a module through the function that is named after its file. */
static bool is_extension(const struct cs_module *module, const char *name) {
    CS_TEXT(entry, 200);
    CS_TEXT_ADD(&entry, "PyInit_");
    cs_text_add_bytes(&entry, name, strcspn(name, "."));
    return cs_module_symbol(module, entry.data) || strstr(name, ".cpython-") ||
           strstr(name, ".abi3");
}

/* The path from the package's folder on; or all of it, if it is not in an installed package. */
static const char *below_packages(const char *path) {
    size_t length = cs_packages_folder_length(path);
    return length ? path + length + 1 : path;
}

/* Counts the modules whose names are the same up to a version, or up to the hash that a wheel's
 * libraries get. NULL for an extension, as every package may have its own `_core`. */
static uint32_t *count_of_copies(const struct cs_module *module, const char *path) {
    const char *name = cs_file_name(path);
    if (!cs_starts_with(name, "lib") || is_extension(module, name)) return NULL;
    size_t length = strcspn(name, ".");
    for (size_t at = 0; at < length; at++) {
        enum { HASH_DIGITS = 8 };
        if (name[at] == '-' && strspn(name + at + 1, "0123456789abcdef") >= HASH_DIGITS)
            length = at;
    }
    return cs_defined(cs_hash_bytes('l', name, length));
}

/* Only its folder tells who brought a second copy of a library. */
void cs_write_library_copies(const struct cs_trigger *trigger) {
    if (!trigger->fault) return;
    cs_record("library-copies");
    cs_field_list("list");
    for (int pass = 0; pass < 2; pass++) {
        struct cs_module_cursor cursor = {0};
        for (struct cs_module module; cs_module_next(&cursor, &module);) {
            char path[CS_PATH_SIZE];
            cs_module_path(&module, path, sizeof path);
            uint32_t *count = count_of_copies(&module, path);
            if (count && !pass) ++*count;
            if (!count || !pass || *count < 2) continue;
            const struct cs_mapping *mapping = cs_mapping_at(module.start);
            const char *whole = mapping && *mapping->path ? mapping->path : path;
            cs_list_add(below_packages(whole));
        }
    }
    cs_record_end();
}

/* When the crashed code is only a victim, these are the suspects. A record with no list says
 * that there are none, so the list is opened only for its first item. */
void cs_write_extensions(const struct cs_trigger *trigger) {
    if (!trigger->fault || !cs_python.start) return;
    bool is_empty = true;
    cs_record("extensions");
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        char path[CS_PATH_SIZE];
        cs_module_path(&module, path, sizeof path);
        const char *name = below_packages(path);
        if (name == path) {
            name = cs_file_name(path);
            if (!is_extension(&module, name) || cs_is_installed_code(path) || strstr(path, "DLLs"))
                continue;
        }
        CS_TEXT(package, 100);
        cs_text_add_bytes(&package, name, strcspn(name, "./\\"));
        uint32_t *seen = cs_defined(cs_hash_bytes('e', package.data, package.length));
        /* A wheel's other libraries, in a folder beside its package, go with that package. */
        if (cs_is_own_code(module.start) || strstr(name, ".libs/") || !seen || (*seen)++) continue;
        if (is_empty) cs_field_list("list");
        is_empty = false;
        cs_list_add(package.data);
    }
    cs_record_end();
}
