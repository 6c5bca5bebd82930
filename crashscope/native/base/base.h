/* What every file of the library uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef CS_PLATFORM
#define CS_PLATFORM "base/linux/platform.h"
#endif
#include CS_PLATFORM

/* 1 in the build that reads another process or a core file, and 0 in the one that is loaded into
 * the program. cmake/outside.cmake says which files both builds have. */
#ifndef CS_OUTSIDE
#define CS_OUTSIDE 0
#endif

#define CS_INLINE static inline __attribute__((always_inline))
#define CS_NOINLINE __attribute__((noinline))
#define CS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CS_RELAXED_LOAD(object) atomic_load_explicit(object, memory_order_relaxed)
#define CS_RELAXED_STORE(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define CS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CS_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The build picks a model of thread-local storage that never allocates, because neither a hook nor
 * a signal handler may. */
#define CS_THREAD_LOCAL _Thread_local

#define CS_WORD sizeof(uintptr_t)
#define CS_PATH_SIZE 4096

/* Whether start <= address < end, in one comparison. */
CS_INLINE bool cs_within(uintptr_t address, uintptr_t start, uintptr_t end) {
    return address - start < end - start;
}

/* 2^64 divided by the golden ratio. The high bits of a product with it are well mixed. */
#define CS_HASH_FACTOR 0x9e3779b97f4a7c15U

/* A quick hash for our own tables. */
CS_INLINE uint64_t cs_hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * CS_HASH_FACTOR;
    return hash ^ (hash >> 32);
}

/* Like cs_hash_mix(), in half the instructions. Only the low half of the result is well mixed. */
CS_INLINE uint64_t cs_hash_mix_quickly(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * CS_HASH_FACTOR;
    return hash << 32 | hash >> 32;
}

CS_INLINE uint64_t cs_hash_bytes(uint64_t hash, const void *data, size_t size) {
    const char *bytes = data;
    hash = cs_hash_mix(hash, size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, CS_MIN(sizeof word, size - at));
        hash = cs_hash_mix(hash, word);
    }
    return hash;
}
