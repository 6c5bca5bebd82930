#include "target/mappings.h"

#include "state/windows/own_threads.h"
#include "target/memory.h"
#include "target/windows/images.h"

struct cs_mapping cs_mappings[1 << 16];
size_t cs_mapping_count;

static char paths[256 << 10];
static size_t paths_used;
static bool read_early;

static const char *path_of(const MEMORY_BASIC_INFORMATION *region) {
    enum { LONGEST = 1024 };
    struct cs_module module;
    if ((uintptr_t)region->AllocationBase == cs_isolated_stack_bottom()) return "[stack]";
    if (region->Type != MEM_IMAGE) return "";
    if (region->BaseAddress != region->AllocationBase && cs_mapping_count)
        return cs_mappings[cs_mapping_count - 1].path;
    if (sizeof paths - paths_used < LONGEST ||
        !cs_module_at((uintptr_t)region->AllocationBase, &module))
        return "";
    char *path = paths + paths_used;
    cs_peek_path(path, LONGEST, module.name);
    paths_used += strlen(path) + 1;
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
    cs_mapping_count = paths_used = 0;
    for (uintptr_t at = 0; cs_mapping_count < CS_COUNT(cs_mappings) &&
                           VirtualQuery((void *)at, &region, sizeof region);
         at += region.RegionSize) {
        if (region.State == MEM_FREE) continue;
        struct cs_mapping mapping = {at, at + region.RegionSize, .path = path_of(&region)};
        describe_access(&region, mapping.access);
        cs_mappings[cs_mapping_count++] = mapping;
    }
}

void cs_mappings_read_early(void) {
    read_now();
    read_early = true;
}

void cs_mappings_read(void) {
    if (!read_early) read_now();
    read_early = false;
}

/* A file cannot shrink while it is mapped, so its size explains nothing. */
bool cs_mapping_file_size(const struct cs_mapping *mapping, uint64_t *size) {
    (void)mapping;
    (void)size;
    return false;
}
