#include "target/mappings.h"

#include "state/windows/own_threads.h"
#include "target/memory.h"
#include "target/windows/images.h"

static bool read_early;

/* `path` holds that of the region before, which the later regions of an image share. */
static const char *path_of(const MEMORY_BASIC_INFORMATION *region, char *path, size_t capacity) {
    struct cs_module module;
    if ((uintptr_t)region->AllocationBase == cs_isolated_stack_bottom()) return "[stack]";
    if (region->Type != MEM_IMAGE) return "";
    if (region->BaseAddress != region->AllocationBase) return path;
    path[0] = '\0';
    if (cs_module_at((uintptr_t)region->AllocationBase, &module))
        cs_peek_path(path, capacity, module.name);
    return path;
}

static void describe_access(const MEMORY_BASIC_INFORMATION *region, char *access) {
    enum {
        WRITABLE =
            PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY,
        EXECUTABLE =
            PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY,
    };
    bool is_open = region->State == MEM_COMMIT && !(region->Protect & (PAGE_GUARD | PAGE_NOACCESS));
    access[0] = is_open ? 'r' : '-';
    access[1] = is_open && region->Protect & WRITABLE ? 'w' : '-';
    access[2] = is_open && region->Protect & EXECUTABLE ? 'x' : '-';
    access[3] = region->Type == MEM_MAPPED ? 's' : 'p';
}

static void read_now(void) {
    MEMORY_BASIC_INFORMATION region;
    char path[1024] = "";
    cs_mappings_clear();
    for (uintptr_t at = 0; VirtualQuery((void *)at, &region, sizeof region);
         at += region.RegionSize) {
        if (region.State == MEM_FREE) continue;
        struct cs_mapping mapping = {at, at + region.RegionSize,
                                     .path = path_of(&region, path, sizeof path)};
        describe_access(&region, mapping.access);
        cs_mappings_add(mapping);
    }
}

void cs_mappings_read_early(void) {
    read_now();
    read_early = true;
}

void cs_mappings_collect(void) {
    if (!read_early) read_now();
    read_early = false;
}

/* A file cannot shrink while it is mapped, so its size explains nothing. */
bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size) {
    (void)mapping;
    (void)size;
    return false;
}
