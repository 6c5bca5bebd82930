/* The dynamic linking tables of a loaded ELF module. */
#pragma once

#include <link.h>

#include "target/mappings.h"
#include "target/modules.h"

/* The mapping with the start of the file whose code is at this address, or NULL. It is always NULL
 * outside a dump, when there is no list of mappings. */
const struct cs_mapping *cs_first_mapping_of_code(uintptr_t address);

bool cs_is_elf_header(uintptr_t address);

/* Zeroed if unreadable. */
ElfW(Phdr) cs_elf_segment(const struct cs_module *module, size_t index);

/* The segment of this type that holds the address; its p_type is PT_NULL if there is none. */
ElfW(Phdr) cs_elf_segment_at(const struct cs_module *module, uint32_t type, uintptr_t address);

/* The addresses of the tables, each 0 if the module lacks it. */
struct cs_elf_tables {
    uintptr_t bias, symbols, strings, versions, gnu_hash, hash;
    struct {
        uintptr_t start, size;
    } relocations[2]; /* the ordinary ones that name a symbol, and those of the PLT */
    size_t relocation_size;
};

struct cs_elf_tables cs_elf_tables(const struct cs_module *module);

/* Finds the definitions of a name one by one, as it may have several versions. Start with index 0;
 * the result is the next symbol's index, or 0. */
uint32_t cs_elf_next_definition(const struct cs_elf_tables *tables, const char *name,
                                uint32_t after);

/* The default version's address, or 0. */
uintptr_t cs_elf_symbol(const struct cs_elf_tables *tables, const char *name);

/* Whether it is an IFUNC: a function that picks the real one. */
bool cs_elf_symbol_is_indirect(const struct cs_elf_tables *tables, uint32_t index);

bool cs_elf_symbol_is_named(const struct cs_elf_tables *tables, uint32_t index, const char *name);

/* The index of the symbol that a relocation names, or 0. */
CS_INLINE uint32_t cs_elf_relocated_symbol(const ElfW(Rel) * relocation) {
    return (uint32_t)(relocation->r_info >> (CS_WORD == 8 ? 32 : 8));
}

CS_INLINE uintptr_t cs_elf_symbol_value_slot(const struct cs_elf_tables *tables, uint32_t index) {
    return tables->symbols + index * sizeof(ElfW(Sym)) + offsetof(ElfW(Sym), st_value);
}
