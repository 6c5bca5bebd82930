/* Where a PE image keeps its constants. */
#include "target/windows/images.h"

bool cs_module_constants(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end) {
    IMAGE_SECTION_HEADER section = cs_image_section(module, index);
    *start = module->start + section.VirtualAddress;
    *end = *start + section.Misc.VirtualSize;
    return !(section.Characteristics &
             (IMAGE_SCN_MEM_WRITE | IMAGE_SCN_MEM_EXECUTE | IMAGE_SCN_MEM_DISCARDABLE));
}

bool cs_module_variables(const struct cs_module *module, size_t index, uintptr_t *start,
                         uintptr_t *end) {
    cs_module_constants(module, index, start, end);
    return cs_image_section(module, index).Characteristics & IMAGE_SCN_MEM_WRITE;
}
