#include "heap/check/callers.h"

#include "cpython/installed_code.h"
#include "cpython/interpreter.h"
#include "heap/tables/stack_tree.h"
#include "os/memory.h"
#include "os/os.h"
#include "target/modules.h"

enum caller { OTHERS, USERS, STRING_COPY, CXX_LIBRARY, CALLERS };

static bool is_installed(const char *path) {
    static const char *const folders[] = {"/lib/",  "/lib32/",     "/lib64/",    "/usr/lib",
                                          "/bin/",  "/sbin/",      "/usr/bin/",  "/usr/sbin/",
                                          "/snap/", "/nix/store/", "/gnu/store/"};
    for (size_t i = 0; i < CS_COUNT(folders); i++)
        if (cs_starts_with(path, folders[i])) return true;
    return cs_is_installed_code(path);
}

static bool is_in_string_copy(const struct cs_module *c_library, uintptr_t address) {
    uintptr_t function = cs_exported_function_at(address);
    return function && (function == cs_module_symbol(c_library, "strdup") ||
                        function == cs_module_symbol(c_library, "strndup") ||
                        function == cs_module_symbol(c_library, "wcsdup"));
}

static CS_NOINLINE enum caller examine(uintptr_t address) {
    struct cs_module module;
    if (!cs_module_at(address, &module) || cs_python_contains(address) || cs_is_own_code(address))
        return OTHERS;
    if (cs_is_c_library(&module)) return is_in_string_copy(&module, address) ? STRING_COPY : OTHERS;
    char path[512]; /* a thread's stack may be small, and the start of a path is enough */
    cs_module_path(&module, path, sizeof path);
    if (!*path) cs_os_program_path(path, sizeof path);
    const char *name = cs_file_name(path);
    if (cs_starts_with(name, "libstdc++.") || cs_starts_with(name, "libc++.")) return CXX_LIBRARY;
    return is_installed(path) || cs_starts_with(name, "ld-") ? OTHERS : USERS;
}

/* An answer is kept in the low bits of its address, where it does not matter. */
static enum caller caller_at(uintptr_t address) {
    enum { CACHED = 1 << 13 };
    static void *_Atomic table;
    _Atomic uintptr_t *cache = cs_own_table(&table, CACHED * sizeof *cache);
    if (!cache) return OTHERS;
    _Atomic uintptr_t *slot = &cache[cs_hash_mix(0, address) % CACHED];
    uintptr_t known = atomic_load_explicit(slot, memory_order_relaxed);
    if (known / CALLERS != address / CALLERS) {
        known = address / CALLERS * CALLERS + examine(address);
        atomic_store_explicit(slot, known, memory_order_relaxed);
    }
    return (enum caller)(known % CALLERS);
}

bool cs_is_users_code(uintptr_t address) { return caller_at(address) == USERS; }

bool cs_is_made_for_user(const struct cs_block *block) {
    enum { DEEPEST = 12 };
    cs_stack_id stack = block->allocated;
    for (int depth = 0; stack && depth < DEEPEST && cs_node_of(stack)->kind == CS_NODE_NATIVE;
         depth++) {
        if (cs_is_users_code(cs_node_of(stack)->frame)) return true;
        stack = cs_node_of(stack)->caller;
    }
    return false;
}

bool cs_is_users_block(const struct cs_block *block) {
    for (cs_stack_id stack = block->allocated; stack; stack = cs_node_of(stack)->caller) {
        if (cs_node_of(stack)->kind != CS_NODE_NATIVE) return false;
        enum caller caller = caller_at(cs_node_of(stack)->frame);
        if (caller != STRING_COPY && (caller != CXX_LIBRARY || block->family == CS_FAMILY_MALLOC))
            return caller == USERS;
    }
    return false;
}
