#include "heap/model/devices.h"

#include "base/text.h"

/* When they run out, the last range grows to cover the rest. */
static struct {
    _Atomic uintptr_t start, end;
} ranges[64];
static _Atomic size_t range_count;

/* Plain shared memory is also listed under /dev, and is safe to read. */
bool cs_mapping_is_device(const struct cs_mapping *mapping) {
    const char *path = mapping->path;
    return cs_starts_with(path, "/dev/") && !cs_starts_with(path, "/dev/zero") &&
           !cs_starts_with(path, "/dev/shm/");
}

void cs_devices_note(void) {
    size_t count = 0;
    for (size_t i = 0; i < cs_mapping_count; i++) {
        if (!cs_mapping_is_device(&cs_mappings[i])) continue;
        if (count < CS_COUNT(ranges)) ranges[count++].start = cs_mappings[i].start;
        ranges[count - 1].end = cs_mappings[i].end;
    }
    range_count = count;
}

bool cs_is_in_device(uintptr_t address) {
    for (size_t i = 0, count = range_count; i < count && address >= ranges[i].start; i++)
        if (address < ranges[i].end) return true;
    return false;
}
