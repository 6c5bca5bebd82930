/* The kernel has two ways to tell. mincore() is ten times as fast as the page map, and still works
 * after a drop of privileges. But systemd's usual filter kills a process for calling it. */
#include "os/residency.h"

#include <sys/prctl.h>

#include "os/linux/kernel.h"
#include "os/linux/page_map.h"
#include "os/os.h"
#include "os/pages.h"

/* Small enough for the stack of any thread. After read_batch(), the lowest bit of each byte in
 * `pages` says whether that page is resident. */
union batch {
    uint64_t entries[512];
    uint8_t pages[512 * sizeof(uint64_t)];
};

/* A sandbox may call every page resident, so one that we have not touched is tried. */
static bool may_use_mincore(void) {
    static _Atomic int works;
    if (CS_SYSCALL(prctl, PR_GET_SECCOMP) > 0) return false;
    if (works) return works > 0;
    uint8_t answer = 1;
    void *page = cs_os_map(cs_os_page_size());
    if (!page) return false;
    works = CS_SYSCALL(mincore, page, 1, &answer) == 0 && !(answer & 1) ? 1 : -1;
    cs_os_unmap(page, cs_os_page_size());
    return works > 0;
}

/* Returns how many pages it has read. */
static size_t read_batch(cs_file page_map, uintptr_t start, size_t count, union batch *batch) {
    if (page_map < 0) {
        count = CS_MIN(count, sizeof batch->pages);
        /* It fails if another thread has just unmapped a part. */
        if (CS_SYSCALL(mincore, start, count * cs_os_page_size(), batch->pages) != 0)
            memset(batch->pages, 0, count);
        return count;
    }
    count =
        cs_page_map_read(page_map, start, batch->entries, CS_MIN(count, CS_COUNT(batch->entries)));
    for (size_t i = 0; i < count; i++)
        batch->pages[i] = (uint8_t)(batch->entries[i] >> CS_PAGE_PRESENT);
    return count;
}

/* A runtime may reserve terabytes, so eight pages are passed over at a time. */
static size_t count_resident(const uint8_t *pages, size_t count) {
    uint64_t any = 0;
    size_t resident = 0, whole = count - count % sizeof any;
    for (size_t i = 0; i < whole; i += sizeof any) {
        uint64_t eight;
        memcpy(&eight, pages + i, sizeof eight);
        any |= eight;
    }
    for (size_t i = any ? 0 : whole; i < count; i++) resident += pages[i] & 1U;
    return resident;
}

bool cs_os_each_resident_piece(uintptr_t start, uintptr_t end, cs_piece_visitor *visit,
                               void *state) {
    /* Nothing but a sanitizer's shadow or a runtime's reservation is so large. */
    static const uint64_t largest = 1ULL << 38;
    cs_file page_map = CS_FILE_FAILED;
    if (!may_use_mincore() && (page_map = cs_page_map_open()) < 0) return false;
    size_t page = cs_os_page_size(), resident = 0, count = 0, used = 0;
    union batch batch;
    uintptr_t at = start & -page, piece = at;
    end = (uintptr_t)CS_MIN((uint64_t)end, start + largest);
    while (at < end) {
        if (used == count) {
            if (!(count = read_batch(page_map, at, (end - at + page - 1) / page, &batch))) break;
            used = 0;
        }
        size_t step = CS_MIN(count - used, (CS_PIECE_SIZE - at % CS_PIECE_SIZE) / page);
        resident += count_resident(batch.pages + used, step);
        used += step;
        at += step * page;
        if (at % CS_PIECE_SIZE && at < end) continue;
        if (resident) visit(piece, resident * page, state);
        resident = 0;
        piece = at;
    }
    if (page_map >= 0) cs_os_close(page_map);
    return true;
}
