/* Where the search for modules starts. The inside and outside builds each supply this. */
#pragma once

#include "target/modules.h"

/* What the kernel told the program as it started, in its auxiliary vector. */
struct cs_start_facts {
    uintptr_t headers, header_count; /* the program's ELF program headers */
    uintptr_t entry_point;           /* its first instruction */
    uintptr_t loader;                /* where the dynamic loader is; 0 if there is none */
    uintptr_t page_size;
};

const struct cs_start_facts *cs_start_facts(void);

/* The first `struct link_map` in the list of modules that the loader keeps for debuggers, or 0. */
uintptr_t cs_first_link(void);

/* A symbol that we have redirected to a hook points out of its module. Given a symbol's address,
 * this is the one that the module itself gave it. */
uintptr_t cs_as_defined(const struct cs_module *module, uintptr_t address);
