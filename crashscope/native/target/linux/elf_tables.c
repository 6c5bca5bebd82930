#include "target/linux/elf_tables.h"

#include "target/linux/loader.h"
#include "target/memory.h"

ElfW(Phdr) cs_elf_segment(const struct cs_module *module, size_t index) {
    ElfW(Phdr) segment = {.p_type = PT_NULL};
    cs_peek_bytes(&segment, module->headers + index * sizeof segment, sizeof segment);
    return segment;
}

ElfW(Phdr) cs_elf_segment_at(const struct cs_module *module, uint32_t type, uintptr_t address) {
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(module, i);
        if (segment.p_type == type && address - module->bias - segment.p_vaddr < segment.p_memsz)
            return segment;
    }
    return (ElfW(Phdr)){.p_type = PT_NULL};
}

struct cs_elf_tables cs_elf_tables(const struct cs_module *module) {
    struct cs_elf_tables tables = {.bias = module->bias, .relocation_size = sizeof(ElfW(Rela))};
    uintptr_t relative_count = 0;
    for (uintptr_t entry = module->dynamic, tag; entry && (tag = cs_peek(entry));
         entry += 2 * CS_WORD) {
        uintptr_t value = cs_peek(entry + CS_WORD);
        /* Some loaders add the bias to these entries in place, and some do not. */
        uintptr_t address = cs_module_holds(module, value) ? value : value + module->bias;
        switch (tag) {
        case DT_SYMTAB: tables.symbols = address; break;
        case DT_STRTAB: tables.strings = address; break;
        case DT_VERSYM: tables.versions = address; break;
        case DT_GNU_HASH: tables.gnu_hash = address; break;
        case DT_HASH: tables.hash = address; break;
        case DT_REL:
        case DT_RELA: tables.relocations[0].start = address; break;
        case DT_RELSZ:
        case DT_RELASZ: tables.relocations[0].size = value; break;
        case DT_RELCOUNT:
        case DT_RELACOUNT: relative_count = value; break;
        case DT_RELENT: tables.relocation_size = value; break;
        case DT_JMPREL: tables.relocations[1].start = address; break;
        case DT_PLTRELSZ: tables.relocations[1].size = value; break;
        case DT_PLTREL:
            tables.relocation_size = value == DT_REL ? sizeof(ElfW(Rel)) : sizeof(ElfW(Rela));
            break;
        default: break;
        }
    }
    uintptr_t relative_size =
        CS_MIN(relative_count * tables.relocation_size, tables.relocations[0].size);
    tables.relocations[0].start += relative_size;
    tables.relocations[0].size -= relative_size;
    return tables;
}

bool cs_elf_symbol_is_named(const struct cs_elf_tables *tables, uint32_t index, const char *name) {
    uintptr_t text = tables->strings + cs_peek32(tables->symbols + index * sizeof(ElfW(Sym)));
    for (; cs_peek8(text) == (uint8_t)*name; text++, name++)
        if (!*name) return true;
    return false;
}

static uint32_t word_at(uintptr_t table, uintptr_t index) { return cs_peek32(table + 4 * index); }

/* A GNU hash table has four words of header, a Bloom filter, the buckets, and then the chains. */
static uintptr_t gnu_buckets(uintptr_t table) { return table + 16 + word_at(table, 2) * CS_WORD; }

static uint32_t next_in_gnu_chain(uintptr_t table, const char *name, uint32_t after) {
    uint32_t bucket_count = word_at(table, 0), first_symbol = word_at(table, 1), hash = 5381;
    uintptr_t buckets = gnu_buckets(table);
    if (after) {
        uint32_t link = word_at(buckets, (uintptr_t)bucket_count + after - first_symbol);
        return link & 1 || !link ? 0 : after + 1;
    }
    for (; *name; name++) hash = hash * 33 + (uint8_t)*name;
    return bucket_count ? word_at(buckets, hash % bucket_count) : 0;
}

static uint32_t next_in_classic_chain(uintptr_t table, const char *name, uint32_t after) {
    uint32_t bucket_count = word_at(table, 0), hash = 0;
    if (after) return word_at(table, (uintptr_t)2 + bucket_count + after);
    for (; *name; name++) {
        hash = (hash << 4) + (uint8_t)*name;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return bucket_count ? word_at(table, 2 + hash % bucket_count) : 0;
}

uint32_t cs_elf_next_definition(const struct cs_elf_tables *tables, const char *name,
                                uint32_t after) {
    if (!tables->gnu_hash && !tables->hash) return 0;
    uint32_t index = after;
    while ((index = tables->gnu_hash ? next_in_gnu_chain(tables->gnu_hash, name, index)
                                     : next_in_classic_chain(tables->hash, name, index))) {
        if (!cs_elf_symbol_is_named(tables, index, name)) continue;
        ElfW(Sym) symbol = {.st_shndx = SHN_UNDEF};
        cs_peek_bytes(&symbol, tables->symbols + index * sizeof symbol, sizeof symbol);
        /* An executable that takes a function's address lists its own stub, as undefined. */
        if (symbol.st_shndx != SHN_UNDEF) break;
    }
    return index;
}

bool cs_elf_symbol_is_indirect(const struct cs_elf_tables *tables, uint32_t index) {
    uintptr_t symbol = tables->symbols + index * sizeof(ElfW(Sym));
    return ELF32_ST_TYPE(cs_peek8(symbol + offsetof(ElfW(Sym), st_info))) == STT_GNU_IFUNC;
}

uintptr_t cs_elf_symbol(const struct cs_elf_tables *tables, const char *name) {
    enum { HIDDEN_VERSION = 0x80 };
    for (uint32_t index = 0; (index = cs_elf_next_definition(tables, name, index));) {
        if (tables->versions &&
            cs_peek8(tables->versions + 2 * (uintptr_t)index + 1) & HIDDEN_VERSION)
            continue;
        uintptr_t address = tables->bias + cs_peek(cs_elf_symbol_value_slot(tables, index));
        if (!cs_elf_symbol_is_indirect(tables, index)) return address;
        /* Only the target itself can run it. */
        return CS_OUTSIDE ? 0 : ((uintptr_t (*)(void))address)();
    }
    return 0;
}

uintptr_t cs_module_symbol(const struct cs_module *module, const char *name) {
    if (module) {
        struct cs_elf_tables tables = cs_elf_tables(module);
        return cs_as_defined(module, cs_elf_symbol(&tables, name));
    }
    struct cs_module_cursor cursor = {0};
    uintptr_t address = 0;
    for (struct cs_module each; !address && cs_module_next(&cursor, &each);)
        address = cs_module_symbol(&each, name);
    return address;
}

/* No table states the number of symbols, but the last symbol ends the last chain of the hash
 * table. */
static uint32_t symbol_count(const struct cs_elf_tables *tables) {
    if (tables->hash) return word_at(tables->hash, 1);
    if (!tables->gnu_hash) return 0;
    uint32_t last = 0;
    for (uint32_t bucket = word_at(tables->gnu_hash, 0); bucket && !last; bucket--)
        last = word_at(gnu_buckets(tables->gnu_hash), bucket - 1);
    for (uint32_t next = last; next; next = next_in_gnu_chain(tables->gnu_hash, "", next))
        last = next;
    return last + 1;
}

uintptr_t cs_exported_function_at(uintptr_t address) {
    struct cs_module module;
    if (!cs_module_at(address, &module)) return 0;
    struct cs_elf_tables tables = cs_elf_tables(&module);
    for (uint32_t index = symbol_count(&tables); index--;) {
        uintptr_t symbol = tables.symbols + index * sizeof(ElfW(Sym));
        uintptr_t start =
            cs_as_defined(&module, tables.bias + cs_peek(cs_elf_symbol_value_slot(&tables, index)));
        if (address - start < cs_peek(symbol + offsetof(ElfW(Sym), st_size))) return start;
    }
    return 0;
}

bool cs_is_c_library(const struct cs_module *module) {
    return cs_module_symbol(module, "__libc_start_main");
}
