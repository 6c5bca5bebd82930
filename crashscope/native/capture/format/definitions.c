#include "capture/format/definitions.h"

#include "base/crc32.h"
#include "capture/format/distributions.h"
#include "capture/format/records.h"
#include "cpython/authors.h"
#include "cpython/cells.h"
#include "cpython/installed_code.h"
#include "os/os.h"
#include "os/spill.h"
#include "state/settings.h"
#include "target/generated_code.h"
#include "target/mappings.h"
#include "target/target.h"
#include "target/unloaded.h"

/* The modules that the dump has defined. A crash dump has room for about a hundred. */
struct range {
    uintptr_t start, end;
};
CS_SPILL_ARRAY(modules, struct range, 256, 4096);
static size_t module_count;
static uint32_t file_count, function_count;

void cs_definitions_start(void) {
    module_count = file_count = function_count = 0;
    cs_generated_code_start();
}

static bool is_defined(uintptr_t address) {
    for (size_t i = 0; i < module_count; i++) {
        const struct range *module = cs_spill_at(&modules, i);
        if (cs_within(address, module->start, module->end)) return true;
    }
    return false;
}

bool cs_module_is_defined(const struct cs_module *module) { return is_defined(module->start); }

/* Lists what else is mapped between the module's segments, so that a reader does not take it for a
 * part of the module. */
static void add_gaps_field(const struct cs_module *module, const char *path) {
    enum { MOST_GAPS = 16 }; /* this keeps the record short */
    size_t count = 0;
    for (size_t i = cs_mapping_search(module->start);
         i < cs_mapping_count && cs_mappings[i].end <= module->end && count < MOST_GAPS; i++) {
        const struct cs_mapping *mapping = &cs_mappings[i];
        struct cs_module owner;
        if (cs_starts_with(mapping->access, "---") || strcmp(mapping->path, path) == 0 ||
            (cs_module_at(mapping->start, &owner) && owner.start == module->start))
            continue;
        count++;
        struct cs_text *list = cs_field_item("gaps");
        cs_text_add_hex(list, mapping->start, 1);
        cs_text_add_char(list, '-');
        cs_text_add_hex(list, mapping->end, 1);
    }
}

/* A reader goes by the path unless it is told otherwise. */
static void add_author_field(enum cs_author author, enum cs_author by_path) {
    static const char *const names[] = {[CS_AUTHOR_USER] = "user",
                                        [CS_AUTHOR_ENTRY] = "entry",
                                        [CS_AUTHOR_OTHER] = "other",
                                        [CS_AUTHOR_GENERATED] = "generated"};
    if (author != by_path) cs_field_text("author", names[author]);
}

/* `loaded` is NULL for a module that is gone. */
static void write_module(const struct cs_module_facts *facts, const struct cs_module *loaded) {
    /* The loader's name may be relative, and the executable has none. */
    const struct cs_mapping *mapping = loaded ? cs_mapping_at(facts->start) : NULL;
    const char *path = mapping && cs_os_is_absolute(mapping->path) ? mapping->path : facts->path;
    char program[CS_PATH_SIZE];
    if (!*path) cs_target_program_as_started(program, sizeof program);
    if (!*path) path = program;
    CS_TEXT(hash, 32);
    if (loaded && !facts->build_id[0]) cs_module_add_code_hash(loaded, &hash);
    cs_record("module");
    cs_field_text("path", *path ? path : "unknown");
    cs_field_hex("start", facts->start);
    cs_field_hex("end", facts->end);
    cs_field_hex("bias", facts->bias);
    cs_field_text("build-id", facts->build_id);
    cs_field_text("code-hash", hash.data);
    cs_field_text("pdb", facts->pdb);
    add_author_field(cs_package_author(path), CS_AUTHOR_OTHER);
    if (loaded && !loaded->mapped_path) add_gaps_field(loaded, path);
    if (!loaded) cs_field_decimal("unloaded", 1);
    struct range *range = cs_spill_at(&modules, module_count);
    if (!cs_record_end() || !range) return;
    *range = (struct range){facts->start, facts->end};
    module_count++;
    cs_distributions_notice(path);
}

/* The module to which a reader of the dump will attribute the address. */
static const struct cs_module_facts *current_owner(uintptr_t address, struct cs_module *loaded) {
    static struct cs_module_facts facts;
    if (cs_module_at(address, loaded)) {
        cs_module_describe(loaded, &facts);
        return &facts;
    }
    loaded->start = 0;
    const struct cs_mapping *mapping = cs_mapping_at(address);
    return mapping && mapping->access[2] == 'x' ? NULL : cs_unloaded_at(address);
}

bool cs_define_module_at(uintptr_t address) {
    if (is_defined(address)) return true;
    struct cs_module loaded;
    const struct cs_module_facts *facts = current_owner(address, &loaded);
    if (facts) write_module(facts, loaded.start ? &loaded : NULL);
    return facts;
}

/* Whether this dump meets the thing for the first time. */
static bool is_new(uint64_t hash) {
    uint32_t *seen = cs_defined(hash);
    return seen && !(*seen)++;
}

void cs_define_generated_at(uintptr_t address) {
    static struct cs_generated_function function;
    if (!is_new(cs_hash_mix('a', address)) || !cs_generated_function_at(address, &function) ||
        !is_new(cs_hash_mix('g', function.start)))
        return;
    cs_record("generated");
    cs_field_hex("start", function.start);
    cs_field_hex("end", function.end);
    cs_field_text("name", function.name);
    cs_record_end();
}

bool cs_module_was_replaced(uintptr_t address, uint32_t unload_count) {
    const struct cs_module_facts *then = cs_unloaded_since(address, unload_count);
    struct cs_module loaded;
    const struct cs_module_facts *now = then ? current_owner(address, &loaded) : NULL;
    return now && !cs_same_module(then, now);
}

/* A file that was saved since the program started may not be the one that it runs. */
static void add_content_fields(const char *path) {
    enum { LARGEST = 16 << 20 };
    static char buffer[32 << 10];
    struct cs_file_info info;
    if (!cs_os_file_info(cs_target_file(path), &info) || info.size > LARGEST ||
        info.modified_unix > cs_settings.started_unix)
        return;
    cs_file file = cs_os_open(cs_target_file(path));
    if (file < 0) return;
    uint32_t crc = 0;
    size_t size = 0;
    for (size_t count; size < info.size && (count = cs_os_read(file, buffer, sizeof buffer));
         size += count)
        crc = cs_crc32(crc, buffer, count);
    cs_os_close(file);
    cs_field_decimal("size", (int64_t)size);
    cs_field_hex("crc32", crc);
}

static uint32_t finish_definition(uint32_t *slot, uint32_t id) {
    if (!cs_record_end()) return 0;
    if (slot) *slot = id;
    return id;
}

static uint32_t define_file(const char *path) {
    uint32_t *slot = cs_defined(cs_hash_bytes('f', path, strlen(path)));
    if (slot && *slot) return *slot;
    cs_distributions_notice(path);
    cs_record("file");
    cs_field_decimal("id", ++file_count);
    cs_field_text("path", *path ? path : "<unknown>");
    uint32_t cell = cs_python.frames_known ? cs_python_cell_number(path) : 0;
    if (cell) cs_field_decimal("cell", cell);
    add_content_fields(path);
    return finish_definition(slot, file_count);
}

uint32_t cs_define_python_function(const struct cs_python_names *names) {
    CS_TEXT(path, sizeof names->file);
    cs_text_add_path(&path, names->file);
    uint32_t file = define_file(path.data);
    uint32_t *slot = cs_defined(
        cs_hash_bytes((uint64_t)file << 8 | 'c', names->function, strlen(names->function)));
    if (!file || (slot && *slot)) return file ? *slot : 0;
    cs_record("code");
    cs_field_decimal("id", ++function_count);
    cs_field_decimal("file", file);
    cs_field_text("name", *names->function ? names->function : "<unknown>");
    add_author_field(cs_function_author(path.data, names->function),
                     cs_is_installed_code(path.data) ? CS_AUTHOR_OTHER : CS_AUTHOR_USER);
    return finish_definition(slot, function_count);
}
