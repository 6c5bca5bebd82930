#include "target/outside/target.h"

#include <link.h>

#include "os/os.h"
#include "target/linux/elf_tables.h"
#include "target/linux/libc.h"
#include "target/linux/mappings.h"
#include "target/memory.h"
#include "target/target.h"

struct cs_module cs_outside_library;
bool cs_outside_has_tables;

uint32_t cs_target_process_id(void) { return cs_outside->process_id; }
uint32_t cs_target_parent_id(void) { return cs_outside->parent_id; }
uint32_t cs_target_id_in_proc(void) { return cs_outside->id_in_proc; }
size_t cs_target_page_size(void) { return cs_outside->start.page_size; }
int64_t cs_target_unix_time(void) { return cs_outside->seen_unix; }

const char *cs_target_cpu(void) {
    return *cs_outside->foreign_cpu ? cs_outside->foreign_cpu : CS_ARCH_NAME;
}

struct cs_resident cs_target_resident(void) { return cs_os_resident_of(cs_outside->id_in_proc); }

void cs_target_program(char *path, size_t capacity) {
    cs_copy_string(path, cs_outside->program, capacity);
}

void cs_target_program_as_started(char *path, size_t capacity) {
    cs_copy_string(path, cs_outside->program_as_started, capacity);
}

void cs_target_working_folder(char *path, size_t capacity) {
    cs_copy_string(path, cs_outside->working_folder, capacity);
}

const char *cs_target_file(const char *path) {
    static char storage[3 * CS_PATH_SIZE];
    storage[0] = '\0';
    cs_outside->find_file(path, storage, sizeof storage);
    return storage;
}

void cs_mappings_collect(void) {
    cs_mappings_clear();
    for (const char *at = cs_outside->mappings; *at; at += *at == '\n') {
        CS_TEXT(line, 2 * (size_t)CS_PATH_SIZE);
        size_t length = strcspn(at, "\n");
        cs_text_add_bytes(&line, at, length);
        cs_mappings_add_line(line.data);
        at += length;
    }
}

bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size) {
    struct cs_file_info info;
    if (mapping->path[0] != '/' || mapping->deleted ||
        !cs_os_file_info(cs_target_file(mapping->path), &info))
        return false;
    *size = info.size;
    return true;
}

const struct cs_start_facts *cs_start_facts(void) { return &cs_outside->start; }

/* As a debugger finds it: the loader leaves its address in the program's dynamic section. */
uintptr_t cs_first_link(void) {
    struct cs_module program = {.headers = cs_outside->start.headers};
    uintptr_t dynamic = 0, size = 0;
    for (size_t i = 0; i < cs_outside->start.header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(&program, i);
        if (segment.p_type == PT_PHDR) program.bias = program.headers - segment.p_vaddr;
        if (segment.p_type != PT_DYNAMIC) continue;
        dynamic = program.bias + segment.p_vaddr;
        size = segment.p_memsz;
    }
    for (uintptr_t at = dynamic; at - dynamic < size && cs_peek(at); at += sizeof(ElfW(Dyn)))
        if (cs_peek(at) == DT_DEBUG)
            return cs_peek(cs_peek(at + CS_WORD) + offsetof(struct r_debug, r_map));
    return 0;
}

bool cs_is_own_code(uintptr_t address) { return cs_module_holds(&cs_outside_library, address); }

uintptr_t cs_as_defined(const struct cs_module *module, uintptr_t address) {
    (void)module;
    return address;
}

void cs_os_abort_message(char *text, size_t capacity) { cs_libc_last_words(text, capacity); }
