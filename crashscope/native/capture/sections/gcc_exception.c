#include "capture/sections/gcc_exception.h"

#include <unwind.h>

#include "target/memory.h"

/* libstdc++'s __cxa_exception, which the thrown object follows. */
struct header {
    uintptr_t type; /* in the header of a rethrown pointer, the object */
    uintptr_t before[4];
    int32_t handlers, selector;
    uintptr_t after[4];
    struct _Unwind_Exception unwinding;
};

enum form { THROWN, RETHROWN_POINTER, NO_EXCEPTION };

static enum form form_of(uintptr_t unwinding) {
    static const uint64_t first = 0x474e5543432b2b00; /* "GNUCC++" */
    uint64_t class = 0;
    cs_peek_bytes(&class, unwinding, sizeof class);
    return (enum form)CS_MIN(class - first, (uint64_t)NO_EXCEPTION);
}

static uintptr_t header_of(uintptr_t unwinding) {
    return unwinding - offsetof(struct header, unwinding);
}

bool cs_gcc_exception_is_caught(uintptr_t unwinding) {
    return form_of(unwinding) != NO_EXCEPTION &&
           (int32_t)cs_peek32(header_of(unwinding) + offsetof(struct header, handlers)) > 0;
}

/* Follows the type's single base classes, to see whether one of them is std::exception. */
void cs_gcc_exception_describe(struct cs_thrown *thrown, uintptr_t unwinding) {
    enum { MOST_BASES = 32, WHAT = 2 };
    enum form form = form_of(unwinding);
    if (form == NO_EXCEPTION) return;
    uintptr_t header = header_of(unwinding);
    uintptr_t object = form == THROWN ? header + sizeof(struct header) : cs_peek(header);
    uintptr_t type = cs_peek(object - sizeof(struct header));
    thrown->type_name = cs_peek(type + CS_WORD);
    for (int depth = 0; depth < MOST_BASES; depth++, type = cs_peek(type + 2 * CS_WORD)) {
        if (CS_PEEK_EQUALS(cs_peek(type + CS_WORD), "St9exception\0")) {
            thrown->object = object;
            thrown->what = cs_peek(cs_peek(object) + WHAT * CS_WORD);
        }
        uintptr_t kind = cs_peek(cs_peek(type) - CS_WORD);
        if (!CS_PEEK_EQUALS(cs_peek(kind + CS_WORD), "N10__cxxabiv120__si_class_type_infoE\0"))
            return;
    }
}
