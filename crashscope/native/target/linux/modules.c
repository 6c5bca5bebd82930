/* Modules, from the list that the loader keeps for debuggers. */
#include "base/code_hash.h"
#include "base/crc32.h"
#include "base/pair.h"
#include "target/linux/elf_tables.h"
#include "target/linux/loader.h"
#include "target/memory.h"

/* A damaged list may be a circle, so it is followed only this far. PAGE is the smallest page
 * size. */
enum { MOST_MODULES = 1 << 14, PAGE = 4096 };

#define LINK(link, field) cs_peek((link) + offsetof(struct link_map, field))

bool cs_is_elf_header(uintptr_t address) {
    uint32_t magic = cs_peek32(address);
    return memcmp(&magic, ELFMAG, SELFMAG) == 0;
}

static bool read_header(uintptr_t address, struct cs_module *module) {
    ElfW(Ehdr) header;
    if (cs_peek_bytes(&header, address, sizeof header) != sizeof header) return false;
    module->headers = address + header.e_phoff;
    module->header_count = header.e_phnum;
    if (address == cs_start_facts()->loader) module->entry_point = address + header.e_entry;
    return true;
}

/* The loader's list does not say where a module's program headers are. The kernel says it for the
 * executable. A library's follow its ELF header, which is usually at its bias. */
static bool find_headers(uintptr_t link, struct cs_module *module) {
    if (link == cs_first_link()) {
        module->entry_point = cs_start_facts()->entry_point;
        module->headers = cs_start_facts()->headers;
        module->header_count = cs_start_facts()->header_count;
        return true;
    }
    uintptr_t address = module->bias;
    if (address < PAGE || address > module->dynamic || !cs_is_elf_header(address)) {
        /* The library was linked for an address other than 0. */
        for (address = module->dynamic & -(uintptr_t)PAGE; !cs_is_elf_header(address);
             address -= PAGE)
            if (!cs_readable(address)) return false;
    }
    return read_header(address, module);
}

static bool read_segments(struct cs_module *module) {
    module->start = UINTPTR_MAX;
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(module, i);
        uintptr_t start = module->bias + segment.p_vaddr;
        if (segment.p_type == PT_GNU_EH_FRAME) module->unwind_index = start;
        if (segment.p_type == PT_DYNAMIC) module->dynamic = start;
        if (segment.p_type != PT_LOAD) continue;
        module->start = CS_MIN(module->start, start & -(uintptr_t)PAGE);
        module->end = CS_MAX(module->end, start + segment.p_memsz);
    }
    return module->start < module->end;
}

static bool read_module(uintptr_t link, struct cs_module *module) {
    *module = (struct cs_module){
        .bias = LINK(link, l_addr), .name = LINK(link, l_name), .dynamic = LINK(link, l_ld)};
    return module->dynamic && find_headers(link, module) && read_segments(module);
}

/* Reads the segments twice: the first time, with no bias, gives the address that it was linked
 * for. */
static bool read_mapped_module(const struct cs_mapping *first, struct cs_module *module) {
    *module = (struct cs_module){.bias = 0};
    if (!first || !cs_is_elf_header(first->start) || !read_header(first->start, module) ||
        !read_segments(module))
        return false;
    module->mapped_path = first->path;
    module->bias = first->start - module->start;
    module->end = 0;
    return read_segments(module);
}

bool cs_module_next(struct cs_module_cursor *cursor, struct cs_module *module) {
    do {
        if (cursor->count && !cursor->position) return false;
        cursor->position = cursor->count ? LINK(cursor->position, l_next) : cs_first_link();
        if (!cursor->position || cursor->count++ == MOST_MODULES) return false;
    } while (!read_module(cursor->position, module));
    return true;
}

/* The loader takes a link out of its list before it frees it. */
static bool is_listed(uintptr_t link) {
    uintptr_t previous = LINK(link, l_prev);
    return previous ? LINK(previous, l_next) == link : link == cs_first_link();
}

bool cs_module_is_still_loaded(uintptr_t link, uintptr_t dynamic) {
    return LINK(link, l_ld) == dynamic && is_listed(link);
}

/* The kernel may leave the gaps between the segments of the program and its loader unmapped, and
 * anything can then be mapped there. */
static bool is_in_a_segment(const struct cs_module *module, uintptr_t address) {
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(module, i);
        uintptr_t start = module->bias + segment.p_vaddr, page = cs_start_facts()->page_size;
        if (segment.p_type == PT_LOAD &&
            cs_within(address, start & -page, (start + segment.p_memsz + page - 1) & -page))
            return true;
    }
    return false;
}

static bool link_holds(uintptr_t link, uintptr_t address, struct cs_module *module) {
    return link && read_module(link, module) && cs_module_holds(module, address) &&
           is_in_a_segment(module, address);
}

struct nearest {
    uintptr_t link, distance;
};

static void consider(struct nearest *nearest, uintptr_t link, uintptr_t distance) {
    if (distance < nearest->distance) *nearest = (struct nearest){link, distance};
}

/* Reading every module's headers would be slow, so three candidates are picked from the loader's
 * list alone. Most modules start at their bias, so one is the module with the nearest bias below
 * the address. And each module has its dynamic section inside it, so the others are those whose
 * dynamic sections are the nearest above and below. */
static uintptr_t search_links(uintptr_t address, struct cs_module *module) {
    struct nearest start = {0, UINTPTR_MAX}, above = start, below = start;
    uintptr_t link = cs_first_link();
    for (int count = 0; link && count < MOST_MODULES; count++, link = LINK(link, l_next)) {
        uintptr_t dynamic = LINK(link, l_ld);
        consider(&start, link, address - LINK(link, l_addr));
        consider(&above, link, dynamic - address);
        consider(&below, link, address - dynamic);
    }
    uintptr_t candidates[] = {start.link, above.link, below.link};
    for (size_t i = 0; i < CS_COUNT(candidates); i++)
        if (link_holds(candidates[i], address, module)) return candidates[i];
    return 0;
}

/* A search passes every module, so its answer is cached as a hint for the addresses around. A hint
 * is checked before use, and so need not be dropped when a module goes. */
bool cs_module_at(uintptr_t address, struct cs_module *module) {
    enum { REGION = 16 << 10 }; /* the size of the smallest libraries */
    static struct cs_pair hints[1 << 10];
    struct cs_pair *hint = &hints[address / REGION % CS_COUNT(hints)];
    uint64_t link;
    if (cs_pair_get(hint, address / REGION, &link) && link && is_listed((uintptr_t)link) &&
        link_holds((uintptr_t)link, address, module))
        return true;
    link = search_links(address, module);
    if (link) cs_pair_set(hint, address / REGION, link);
    return link || read_mapped_module(cs_first_mapping_of_code(address), module);
}

/* Linkers put constants beside the unwind tables, and some put both in the segment of the code. */
bool cs_module_constants(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end) {
    ElfW(Phdr) segment = cs_elf_segment(module, index);
    *start = module->bias + segment.p_vaddr;
    *end = *start + segment.p_filesz;
    return segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) &&
           (!(segment.p_flags & PF_X) || !module->unwind_index ||
            cs_within(module->unwind_index, *start, *end));
}

bool cs_module_variables(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end) {
    ElfW(Phdr) segment = cs_elf_segment(module, index);
    *start = module->bias + segment.p_vaddr;
    *end = *start + segment.p_memsz;
    return segment.p_type == PT_LOAD && segment.p_flags & PF_W;
}

bool cs_module_is_code(const struct cs_module *module, uintptr_t address) {
    return cs_elf_segment_at(module, PT_LOAD, address).p_flags & PF_X;
}

static bool add_build_id(uintptr_t note, uintptr_t end, uintptr_t alignment, struct cs_text *text) {
    ElfW(Nhdr) header;
    while (note < end && cs_peek_bytes(&header, note, sizeof header) == sizeof header) {
        uintptr_t name = note + sizeof header;
        uintptr_t content = (name + header.n_namesz + alignment - 1) & -alignment;
        uint32_t owner = cs_peek32(name);
        if (header.n_type == NT_GNU_BUILD_ID && memcmp(&owner, "GNU", sizeof owner) == 0) {
            if (header.n_descsz > text->capacity / 2) return false;
            for (uint32_t i = 0; i < header.n_descsz; i++)
                cs_text_add_hex(text, cs_peek8(content + i), 2);
            return true;
        }
        note = (content + header.n_descsz + alignment - 1) & -alignment;
    }
    return false;
}

void cs_module_path(const struct cs_module *module, char *path, size_t capacity) {
    if (module->mapped_path)
        cs_copy_string(path, module->mapped_path, capacity);
    else
        cs_peek_string(path, module->name, capacity);
}

void cs_module_describe(const struct cs_module *module, struct cs_module_facts *facts) {
    facts->start = module->start;
    facts->end = module->end;
    facts->bias = module->bias;
    cs_module_path(module, facts->path, sizeof facts->path);
    struct cs_text build_id = cs_text_in(facts->build_id, sizeof facts->build_id);
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(module, i);
        uintptr_t start = module->bias + segment.p_vaddr;
        if (segment.p_type == PT_NOTE &&
            add_build_id(start, start + segment.p_memsz, segment.p_align == 8 ? 8 : 4, &build_id))
            return;
    }
}

static bool hash_memory(uint32_t *crc, uintptr_t start, size_t size) {
    char bytes[PAGE];
    for (size_t at = 0, count; at < size; at += count) {
        count = CS_MIN(size - at, sizeof bytes);
        if (cs_peek_bytes(bytes, start + at, count) != count) return false;
        *crc = cs_crc32(*crc, bytes, count);
    }
    return true;
}

void cs_module_add_code_hash(const struct cs_module *module, struct cs_text *text) {
    struct cs_code_hash hash = {0};
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(module, i);
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
        /* The ELF header is left out, because stripping a file changes it. */
        size_t header =
            segment.p_offset < sizeof(ElfW(Ehdr)) ? sizeof(ElfW(Ehdr)) - segment.p_offset : 0;
        uintptr_t start = module->bias + segment.p_vaddr + header;
        size_t size = segment.p_filesz - CS_MIN(header, segment.p_filesz);
        struct cs_code_pieces pieces = cs_code_pieces(size);
        for (size_t piece = 0; piece < pieces.count; piece++)
            if (!hash_memory(&hash.crc, start + piece * pieces.step, pieces.size)) return;
        hash.size += size;
    }
    cs_text_add_code_hash(text, hash);
}
