/* Memory cgroups, of both versions, and the machine's own memory. A cgroup's usage includes its
 * page cache, which the kernel drops before it kills, so we add up only what it cannot drop. */
#include "os/limits.h"

#include "os/linux/kernel.h"
#include "os/os.h"

static const struct hierarchy {
    const char *mount, *limit_file;
    const char *unreclaimable[4]; /* keys of memory.stat */
} unified = {"/sys/fs/cgroup",
             "/memory.max",
             {"anon ", "shmem ", "slab_unreclaimable ", "pagetables "}},
  legacy = {"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", {"total_rss ", "total_shmem "}};

static char text[8 << 10];

/* The number on the line of `text` that starts with the key, or 0. */
static uint64_t value_of(const char *key) {
    const char *at = text;
    while ((at = strstr(at, key)) && at != text && at[-1] != '\n') at++;
    if (!at) return 0;
    for (at += strlen(key); *at == ' ';) at++;
    return cs_parse_number(&at, 10);
}

static uint64_t room_under(struct cs_memory_limit limit) {
    return limit.source ? limit.bytes - CS_MIN(limit.used, limit.bytes) : UINT64_MAX;
}

static struct cs_memory_limit of_machine(void) {
    cs_os_read_start("/proc/meminfo", text, sizeof text);
    uint64_t total = value_of("MemTotal:") + value_of("SwapTotal:");
    uint64_t available = value_of("MemAvailable:") + value_of("SwapFree:");
    return (struct cs_memory_limit){total ? "machine" : NULL, total << 10,
                                    (total - CS_MIN(available, total)) << 10};
}

static void read_in_group(const struct hierarchy *hierarchy, const char *group, const char *file) {
    static char buffer[CS_PATH_SIZE];
    struct cs_text path = cs_text_in(buffer, sizeof buffer);
    CS_TEXT_ADD(&path, hierarchy->mount, group, file);
    cs_os_read_start(buffer, text, sizeof text);
}

/* Any ancestor may have a limit. A container may see only its own group, mounted as the root, and
 * the climb then ends there. */
static void tighten_by_groups(struct cs_memory_limit *tightest, const struct hierarchy *hierarchy,
                              char *group) {
    uint64_t machine = tightest->source ? tightest->bytes : UINT64_MAX / 4;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        read_in_group(hierarchy, group, hierarchy->limit_file);
        struct cs_memory_limit limit = {"cgroup", value_of(""), 0}; /* "max" reads as 0 */
        if (!limit.bytes || limit.bytes >= machine) continue;
        read_in_group(hierarchy, group, "/memory.stat");
        for (size_t i = 0; i < CS_COUNT(hierarchy->unreclaimable); i++)
            if (hierarchy->unreclaimable[i]) limit.used += value_of(hierarchy->unreclaimable[i]);
        if (room_under(limit) < room_under(*tightest)) *tightest = limit;
    }
}

struct cs_memory_limit cs_os_tightest_memory_limit(void) {
    static char group[CS_PATH_SIZE];
    struct cs_memory_limit tightest = of_machine();
    /* The lines are ID:CONTROLLERS:PATH. That of version 2 has the ID 0 and no controllers. */
    cs_os_read_start("/proc/self/cgroup", text, sizeof text);
    const char *legacy_line = strstr(text, ":memory:");
    const char *line = legacy_line ? legacy_line : strstr(text, "0::/");
    const char *path = line ? strchr(line, '/') : NULL;
    if (!path) return tightest;
    cs_copy_string(group, path, CS_MIN(strcspn(path, "\n") + 1, sizeof group));
    tighten_by_groups(&tightest, legacy_line ? &legacy : &unified, group);
    return tightest;
}
