// Every form of new and delete. With REPLACED, the program has some of its own.
#include <new>
#include <string>

#include "scenario.h"

#ifdef REPLACED
void *operator new(size_t size) {
    char *block = static_cast<char *>(malloc(size + 16));
    if (!block) throw std::bad_alloc();
    return block + 16;
}
void operator delete(void *block) noexcept {
    if (block) free(static_cast<char *>(block) - 16);
}
#endif

struct alignas(128) Line {
    char bytes[128];
};

static int handler_calls;

SCENARIO(through_base) {
    struct Base {
        int number;
    };
    struct Derived : Base {
        char more[100];
    };
    Base *volatile base = new Derived;
    delete base;
}

SCENARIO(without_alignment) { operator delete(kept = operator new(64, std::align_val_t(64))); }

SCENARIO(proper) {
    delete new int;
    delete[] new std::string[3];
    delete new (std::nothrow) int;
    Line *line = new Line;
    assert(reinterpret_cast<uintptr_t>(line) % alignof(Line) == 0);
    delete line;
    delete[] new (std::nothrow) Line[2];
    kept = new std::string[2];
    volatile size_t huge = PTRDIFF_MAX / 2;
    std::set_new_handler([] { handler_calls++, std::set_new_handler(nullptr); });
    try {
        kept = new char[huge];
        abort();
    } catch (const std::bad_alloc &) {}
    assert(!new (std::nothrow) char[huge]);
#ifndef REPLACED
    assert(handler_calls == 1);
    static std::string *volatile empty;
    empty = new std::string[0];
#endif
}

SCENARIO(mismatched) {
    for (int i = 0; i < 3; i++) delete new int[4];
    free(new int);
    delete[] strdup("text");
}

SCENARIO(objects_by_plain_delete) { delete new std::string[2]; }

SCENARIO(aligned_objects_by_plain_delete) {
    struct Object : Line {
        ~Object() {}
    };
    delete new Object[3];
}

SCENARIO(object_by_array_delete) {
    struct Object {
        ~Object() {}
    };
    delete[] new Object;
}

SCENARIO(string_by_array_delete) { delete[] new std::string(99, 'x'); }

SCENARIO(zero_before_an_object) {
    int *number = new int;
    number[-1] = 0;
    delete number;
}

SCENARIO(lost) {
    kept = new double;
    kept = new int[25];
    kept = new (std::nothrow) int;
    kept = new Line;
    kept = nullptr;
}
