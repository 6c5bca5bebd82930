/* The copies whose two sides must not overlap. They are hooked only once blocks are checked, and
 * the original still does the work. */
#include "entry/linux/hooks/hooks.h"
#include "heap/check/buffers.h"

/* The fortified forms take one word more, which the others ignore. */
#define HOOK_COPY(hook, symbol, overlaps)                                                          \
    CS_CHECK_HOOK(void *, hook, symbol, char *target, const char *source, size_t size,             \
                  size_t room) {                                                                   \
        if (CS_UNLIKELY(overlaps))                                                                 \
            cs_judge_overlap(&(struct cs_buffer_call){symbol, "write", CS_CALLER()},               \
                             (uintptr_t)target);                                                   \
        return hook##_real(target, source, size, room);                                            \
    }

#define COPIES(name, overlaps)                                                                     \
    HOOK_COPY(hook_##name, #name, overlaps)                                                        \
    HOOK_COPY(hook_##name##_chk, "__" #name "_chk", overlaps)

CS_INLINE bool overlap(const char *target, size_t written, const char *source, size_t read) {
    return read && ((uintptr_t)source - (uintptr_t)target < written ||
                    (uintptr_t)target - (uintptr_t)source < read);
}

static bool string_overlaps(const char *target, size_t kept, const char *source) {
    size_t size = strlen(source) + 1;
    return overlap(target, kept + size, source, size);
}

/* Compilers themselves copy a structure onto itself with memcpy(). */
COPIES(memcpy, target != source && overlap(target, size, source, size))
COPIES(mempcpy, target != source && overlap(target, size, source, size))
COPIES(strcpy, string_overlaps(target, 0, source))
COPIES(stpcpy, string_overlaps(target, 0, source))
COPIES(strcat, string_overlaps(target, strlen(target), source))
COPIES(strncpy, overlap(target, size, source, CS_MIN(strnlen(source, size) + 1, size)))
COPIES(strncat, overlap(target, strlen(target) + strnlen(source, size) + 1, source,
                        CS_MIN(strnlen(source, size) + 1, size)))
