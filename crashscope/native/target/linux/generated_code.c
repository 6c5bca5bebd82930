#include "target/generated_code.h"

#include "os/os.h"
#include "state/settings.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"
#include "target/target.h"

enum { LIMIT_MS = 600, MOST_DESCRIPTORS = 8 };

/* The GDB JIT interface: a compiler keeps a list of object files in memory. */
struct jit_descriptor {
    uint32_t version, action;
    uintptr_t relevant_entry, first_entry;
};
struct jit_entry {
    uintptr_t next, previous, object_file;
};

static struct {
    uintptr_t descriptors[MOST_DESCRIPTORS];
    size_t descriptor_count;
    bool has_searched;
    uint64_t spent_ms, deadline_ms;
} search;

void cs_generated_code_start(void) { memset(&search, 0, sizeof search); }

static bool has_time(void) { return cs_os_monotonic_ms() < search.deadline_ms; }

static uintptr_t first_entry(uintptr_t descriptor) {
    return cs_peek(descriptor + offsetof(struct jit_descriptor, first_entry));
}

static uintptr_t object_file(uintptr_t entry) {
    return cs_peek(entry + offsetof(struct jit_entry, object_file));
}

static bool is_descriptor(uintptr_t address) {
    enum { VERSION = 1, LAST_ACTION = 2 };
    if (cs_peek32(address) != VERSION ||
        cs_peek32(address + offsetof(struct jit_descriptor, action)) > LAST_ACTION)
        return false;
    uintptr_t entry = first_entry(address);
    return cs_mapping_at(entry) && !cs_peek(entry + offsetof(struct jit_entry, previous)) &&
           cs_mapping_at(object_file(entry)) && cs_is_elf_header(object_file(entry));
}

static void add_descriptor(uintptr_t address) {
    if (is_descriptor(address) && search.descriptor_count < MOST_DESCRIPTORS)
        search.descriptors[search.descriptor_count++] = address;
}

/* A library that links LLVM statically, as Numba's does, does not export the descriptor. It is then
 * known by its shape. Its version is set from the start, so it lies in the part of the variables
 * that comes from the file. */
static void search_variables(const struct cs_module *module) {
    for (size_t i = 0; i < module->header_count && has_time(); i++) {
        uintptr_t start, end;
        if (!cs_module_variables(module, i, &start, &end)) continue;
        end = start + cs_elf_segment(module, i).p_filesz;
        for (start += -start % CS_WORD; start < end && cs_readable(start); start += CS_WORD)
            add_descriptor(start);
    }
}

static void find_descriptors(void) {
    struct cs_module module;
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, &module);) {
        uintptr_t exported = cs_module_symbol(&module, "__jit_debug_descriptor");
        if (exported)
            add_descriptor(exported);
        else
            search_variables(&module);
    }
    search.has_searched = true;
}

static ElfW(Shdr) section_of(uintptr_t file, const ElfW(Ehdr) * header, size_t index) {
    ElfW(Shdr) section = {0};
    if (index < header->e_shnum)
        cs_peek_bytes(&section, file + header->e_shoff + index * sizeof section, sizeof section);
    return section;
}

/* The compiler has written into the file where it put each section. */
static bool find_in_object_file(uintptr_t file, uintptr_t address,
                                struct cs_generated_function *function) {
    ElfW(Ehdr) header = {0};
    ElfW(Shdr) symbols = {0};
    bool holds_address = false;
    cs_peek_bytes(&header, file, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        ElfW(Shdr) section = section_of(file, &header, i);
        holds_address |= address - section.sh_addr < section.sh_size;
        if (section.sh_type == SHT_SYMTAB) symbols = section;
    }
    ElfW(Sym) symbol;
    for (size_t at = 0; holds_address && at < symbols.sh_size; at += sizeof symbol) {
        if (cs_peek_bytes(&symbol, file + symbols.sh_offset + at, sizeof symbol) < sizeof symbol)
            break;
        uintptr_t start = symbol.st_value;
        if (header.e_type == ET_REL) start += section_of(file, &header, symbol.st_shndx).sh_addr;
        if (ELF32_ST_TYPE(symbol.st_info) != STT_FUNC || address - start >= symbol.st_size)
            continue;
        function->start = start;
        function->end = start + symbol.st_size;
        uintptr_t names = file + section_of(file, &header, symbols.sh_link).sh_offset;
        cs_peek_string(function->name, names + symbol.st_name, sizeof function->name);
        return true;
    }
    return false;
}

static bool ask_gdb_interface(uintptr_t address, struct cs_generated_function *function) {
    if (!search.has_searched) find_descriptors();
    for (size_t i = 0; i < search.descriptor_count; i++)
        for (uintptr_t entry = first_entry(search.descriptors[i]); entry && has_time();
             entry = cs_peek(entry + offsetof(struct jit_entry, next)))
            if (cs_is_elf_header(object_file(entry)) &&
                find_in_object_file(object_file(entry), address, function))
                return true;
    return false;
}

/* A line is "START SIZE NAME", with both numbers in hexadecimal. */
static bool read_perf_line(const char *line, uintptr_t address,
                           struct cs_generated_function *function) {
    uintptr_t start = (uintptr_t)cs_parse_number(&line, 16);
    uintptr_t size = (uintptr_t)cs_parse_number(&line, 16);
    if (address - start >= size || *line++ != ' ') return false;
    function->start = start;
    function->end = start + size;
    /* V8 names a compiled regular expression by its pattern, which may be the program's data. */
    cs_copy_string(function->name, cs_starts_with(line, "RegExp") ? "RegExp" : line,
                   sizeof function->name);
    return true;
}

/* Memory for code is used again, so the last line that covers the address counts. A map that is
 * older than the process was left by another with the same ID. */
static bool ask_perf_map(uintptr_t address, struct cs_generated_function *function) {
    static char buffer[16 << 10];
    CS_TEXT(path, 40);
    CS_TEXT_ADD(&path, "/tmp/perf-");
    cs_text_add_decimal(&path, cs_target_process_id());
    CS_TEXT_ADD(&path, ".map");
    struct cs_file_info info;
    if (!cs_os_file_info(cs_target_file(path.data), &info) ||
        info.modified_unix + 1 < cs_settings.started_unix) /* a file's clock lags by a tick */
        return false;
    cs_file file = cs_os_open(cs_target_file(path.data));
    if (file < 0) return false;
    CS_TEXT(line, sizeof function->name + 40);
    bool found = false;
    size_t count = 1;
    while (has_time() && (count = cs_os_read(file, buffer, sizeof buffer))) {
        for (size_t i = 0; i < count; i++) {
            if (buffer[i] != '\n') {
                cs_text_add_char(&line, buffer[i]);
                continue;
            }
            found |= read_perf_line(line.data, address, function);
            cs_text_cut(&line, 0);
        }
    }
    cs_os_close(file);
    return found && !count;
}

bool cs_generated_function_at(uintptr_t address, struct cs_generated_function *function) {
    const struct cs_mapping *mapping = cs_mapping_at(address);
    if (!mapping || mapping->access[2] != 'x' || search.spent_ms >= LIMIT_MS) return false;
    uint64_t started_ms = cs_os_monotonic_ms();
    search.deadline_ms = started_ms + LIMIT_MS - search.spent_ms;
    bool found = ask_perf_map(address, function) || ask_gdb_interface(address, function);
    search.spent_ms += cs_os_monotonic_ms() - started_ms;
    return found;
}
