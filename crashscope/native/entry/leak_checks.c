#include "entry/leak_checks.h"

#include "base/text.h"
#include "capture/announce.h"
#include "entry/install.h"
#include "entry/levels.h"
#include "entry/python_allocators.h"
#include "heap/leaks/scan.h"
#include "heap/model/features.h"
#include "monitor/heap_monitor.h"

static void close_leak_check(void) {
    cs_tracking_release();
    cs_installation_return();
}

CS_EXPORT const char *crashscope_leak_check_begin(struct crashscope_leak_check *check) {
    *check = (struct crashscope_leak_check){.number = 0};
    /* A scan reads memory that may be gone, which needs the handler. */
    const char *error = cs_installation_borrow();
    if (error) return error;
    if ((error = cs_tracking_retain()))
        close_leak_check();
    else
        check->number = ++cs_heap.checkpoints;
    return error;
}

static const char *scan_check(struct crashscope_leak_check *check, struct cs_profile *profile,
                              uint32_t collected_at) {
    *profile = (struct cs_profile){.occasion = "checkpoint", .checkpoint = check->number};
    check->number = 0;
    if (cs_heap_has(CS_TRACKS))
        cs_scan(profile,
                &(struct cs_scan_request){.collected_at = collected_at,
                                          .objects_followed = cs_python_allocators_are_hooked()});
    for (size_t i = 0; i < profile->lost.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->lost, i);
        if (cs_loss_of(sum->key).kind == CS_LOSS_MAPPING) continue;
        check->lost_bytes += (size_t)sum->bytes;
        check->lost_blocks += (size_t)sum->blocks;
    }
    if (profile->scanned) return NULL;
    return cs_heap.failure ? cs_heap.failure : "the heap could not be scanned for leaks";
}

/* With a path, the dump always goes there, and is not announced. */
static const char *finish_check(struct crashscope_leak_check *check, const char *given_path,
                                uint32_t collected_at) {
    struct cs_profile profile;
    const char *error = scan_check(check, &profile, collected_at);
    if (!error && (given_path || check->lost_blocks)) {
        char path[CS_PATH_SIZE];
        cs_copy_string(path, given_path ? given_path : "", sizeof path);
        if (!cs_dump_profile(&profile, CS_TO_FILE, path))
            error = "the dump of the leak check could not be written";
        else if (!given_path)
            cs_announce("leak", path);
    }
    cs_profile_free(&profile);
    close_leak_check();
    return error;
}

static const char *end_check(struct crashscope_leak_check *check, const char *path,
                             uint32_t collected_at) {
    if (!check->number) return "this leak check has not begun, or has ended already";
    return finish_check(check, path, collected_at);
}

bool cs_finds_leaks_so_far(void) {
    struct crashscope_leak_check check;
    if (crashscope_leak_check_begin(&check)) return false;
    check.number = cs_heap.own_checkpoint;
    finish_check(&check, NULL, 0);
    return check.lost_blocks;
}

CS_EXPORT const char *crashscope_leak_check_end(struct crashscope_leak_check *check) {
    return end_check(check, NULL, 0);
}

/* For crashscope/leaks.py, which takes a checkpoint, runs the collector, ends the check, and reads
 * the dump itself. With no path the check is abandoned. */
CS_EXPORT uint32_t crashscope_python_checkpoint(void) { return ++cs_heap.checkpoints; }

CS_EXPORT const char *crashscope_python_leak_check_end(struct crashscope_leak_check *check,
                                                       const char *path, uint32_t collected_at) {
    if (path) return end_check(check, path, collected_at);
    if (check->number) close_leak_check();
    check->number = 0;
    return NULL;
}
