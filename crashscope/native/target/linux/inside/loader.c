#include "target/linux/loader.h"

#include <sys/auxv.h>

#include "os/linux/hook_table.h"

extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char own_code_end[] __asm__("_etext") __attribute__((visibility("hidden")));

/* Asked once, at the start, because an overrun of the main stack destroys the answers. */
const struct cs_start_facts *cs_start_facts(void) {
    static struct cs_start_facts facts;
    if (!facts.page_size) {
        facts.headers = getauxval(AT_PHDR);
        facts.header_count = getauxval(AT_PHNUM);
        facts.entry_point = getauxval(AT_ENTRY);
        facts.loader = getauxval(AT_BASE);
        facts.page_size = getauxval(AT_PAGESZ);
    }
    return &facts;
}

bool cs_is_own_code(uintptr_t address) {
    return cs_within(address, (uintptr_t)own_start, (uintptr_t)own_code_end);
}

uintptr_t cs_as_defined(const struct cs_module *module, uintptr_t address) {
    return !cs_module_holds(module, address) && cs_is_own_code(address) ? cs_hook_original(address)
                                                                        : address;
}
