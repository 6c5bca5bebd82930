/* Modules, from the list that the loader keeps. */
#include "target/memory.h"
#include "target/unloaded.h"
#include "target/windows/images.h"

enum { MOST_MODULES = 1 << 14 };

extern IMAGE_DOS_HEADER __ImageBase;

static uintptr_t nt_headers(uintptr_t start) {
    return start + cs_peek32(start + offsetof(IMAGE_DOS_HEADER, e_lfanew));
}

#define NT_FIELD(start, field) (nt_headers(start) + offsetof(IMAGE_NT_HEADERS, field))

bool cs_image_read(uintptr_t start, uintptr_t name, struct cs_module *module) {
    IMAGE_FILE_HEADER file;
    if (!start || cs_peek32(nt_headers(start)) != IMAGE_NT_SIGNATURE ||
        cs_peek_bytes(&file, NT_FIELD(start, FileHeader), sizeof file) != sizeof file ||
        file.Machine != IMAGE_FILE_MACHINE_AMD64)
        return false;
    *module = (struct cs_module){
        .start = start,
        .end = start + cs_peek32(NT_FIELD(start, OptionalHeader.SizeOfImage)),
        .bias = start - cs_peek(NT_FIELD(start, OptionalHeader.ImageBase)),
        .name = name,
        .headers = NT_FIELD(start, OptionalHeader) + file.SizeOfOptionalHeader,
        .header_count = file.NumberOfSections,
        .dynamic = NT_FIELD(start, OptionalHeader.DataDirectory),
    };
    return true;
}

struct cs_span cs_image_directory(const struct cs_module *module, size_t index) {
    uintptr_t entry = module->dynamic + index * sizeof(IMAGE_DATA_DIRECTORY);
    uintptr_t start = entry < module->headers ? cs_peek32(entry) : 0;
    if (!start) return (struct cs_span){0, 0};
    return (struct cs_span){module->start + start, module->start + start + cs_peek32(entry + 4)};
}

IMAGE_SECTION_HEADER cs_image_section(const struct cs_module *module, size_t index) {
    IMAGE_SECTION_HEADER section = {.VirtualAddress = 0};
    cs_peek_bytes(&section, module->headers + index * sizeof section, sizeof section);
    return section;
}

/* The list in order of loading comes just before the one that the headers name, and is linked
 * through the start of each entry. */
static bool advance(struct cs_module_cursor *cursor) {
    uintptr_t head = (uintptr_t)(&cs_process_block()->Ldr->InMemoryOrderModuleList - 1);
    if (cursor->position == head) return false;
    cursor->position = cs_peek(cursor->count ? cursor->position : head);
    return cursor->position && cursor->position != head && cursor->count++ < MOST_MODULES;
}

static uintptr_t start_of(uintptr_t entry) {
    return cs_peek(entry + offsetof(LDR_DATA_TABLE_ENTRY, DllBase));
}

static bool read_entry(uintptr_t entry, struct cs_module *module) {
    return cs_image_read(start_of(entry), entry + offsetof(LDR_DATA_TABLE_ENTRY, FullDllName),
                         module);
}

bool cs_module_next(struct cs_module_cursor *cursor, struct cs_module *module) {
    while (advance(cursor))
        if (read_entry(cursor->position, module)) return true;
    return false;
}

bool cs_module_at(uintptr_t address, struct cs_module *module) {
    enum { SIZE_OF_IMAGE = 0x40 };
    for (struct cs_module_cursor cursor = {0}; advance(&cursor);)
        if (address - start_of(cursor.position) < cs_peek32(cursor.position + SIZE_OF_IMAGE))
            return read_entry(cursor.position, module);
    return false;
}

bool cs_module_is_named(const struct cs_module *module, const char *name) {
    size_t length = strlen(name), size = (uint16_t)cs_peek32(module->name);
    uintptr_t end = cs_peek(module->name + offsetof(UNICODE_STRING, Buffer)) + size;
    for (size_t back = 1; back <= length + 1; back++) {
        char wanted = back <= length ? name[length - back] : '/';
        if (2 * back > size || cs_peek8(end - 2 * back + 1) ||
            cs_folded_path_char((char)cs_peek8(end - 2 * back)) != wanted)
            return false;
    }
    return true;
}

static bool find_module_named(const char *name, struct cs_module *module) {
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, module);)
        if (cs_module_is_named(module, name)) return true;
    return false;
}

bool cs_module_is_code(const struct cs_module *module, uintptr_t address) {
    for (size_t i = 0; i < module->header_count; i++) {
        IMAGE_SECTION_HEADER section = cs_image_section(module, i);
        if (address - module->start - section.VirtualAddress < section.Misc.VirtualSize)
            return section.Characteristics & IMAGE_SCN_MEM_EXECUTE;
    }
    return false;
}

bool cs_is_own_code(uintptr_t address) {
    uintptr_t start = (uintptr_t)&__ImageBase;
    return address - start < cs_peek32(NT_FIELD(start, OptionalHeader.SizeOfImage));
}

void cs_module_path(const struct cs_module *module, char *path, size_t capacity) {
    cs_peek_path(path, capacity, module->name);
}

void cs_module_describe(const struct cs_module *module, struct cs_module_facts *facts) {
    *facts =
        (struct cs_module_facts){.start = module->start, .end = module->end, .bias = module->bias};
    cs_peek_path(facts->path, sizeof facts->path, module->name);
    cs_image_identify(module, facts);
}

static int compare(uintptr_t theirs, const char *name) {
    for (;; theirs++, name++) {
        int difference = cs_peek8(theirs) - (unsigned char)*name;
        if (difference || !*name) return difference;
    }
}

/* The names are sorted. */
static uintptr_t find_export(const struct cs_module *module, const char *name) {
    struct cs_span span = cs_image_directory(module, IMAGE_DIRECTORY_ENTRY_EXPORT);
    IMAGE_EXPORT_DIRECTORY exports;
    if (!span.start || cs_peek_bytes(&exports, span.start, sizeof exports) != sizeof exports)
        return 0;
    uintptr_t base = module->start;
    for (size_t low = 0, high = exports.NumberOfNames; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare(base + cs_peek32(base + exports.AddressOfNames + 4 * middle), name);
        if (order == 0) {
            size_t index = (uint16_t)cs_peek32(base + exports.AddressOfNameOrdinals + 2 * middle);
            uintptr_t address = base + cs_peek32(base + exports.AddressOfFunctions + 4 * index);
            return cs_within(address, span.start, span.end) ? 0 : address; /* a forwarder's text */
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

uintptr_t cs_module_symbol(const struct cs_module *module, const char *name) {
    if (module) return find_export(module, name);
    uintptr_t address = 0;
    struct cs_module each;
    for (struct cs_module_cursor cursor = {0}; !address && cs_module_next(&cursor, &each);)
        address = find_export(&each, name);
    return address;
}

uintptr_t cs_export(const char *library, const char *name) {
    struct cs_module module;
    return find_module_named(library, &module) ? find_export(&module, name) : 0;
}

void cs_module_pin(uintptr_t address) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const WCHAR *)address, &(HMODULE){NULL});
}

/* The loader tells us of each module before it goes. */
void cs_note_modules_being_closed(cs_unload_listener *listener) { (void)listener; }
