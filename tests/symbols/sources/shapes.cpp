#include "shapes.h"

volatile int sink;
int area(int width, int height);

namespace geometry {
namespace {

__attribute__((always_inline)) inline int clamp(int value) {
    sink = 2; // in clamp
    return value < 0 ? 0 : value;
}

} // namespace

__attribute__((noinline, cold)) void complain(int value) { sink = value; }

__attribute__((noinline)) static int measure(int width) {
    if (width == 12345) {
        complain(width); // cold path
        throw width;
    }
    return clamp(norm(Vector<int>{width, 2})); // calls clamp
}

__attribute__((noinline)) int survey(int count) {
    struct Local {
        __attribute__((noinline)) static int twice(int value) {
            return sink + 2 * value; // in local class
        }
    };
    repeat(count, [](int step) __attribute__((always_inline)) {
        sink = step * 3; // in lambda
    });
    return measure(count) + Local::twice(count);
}

extern "C" __attribute__((noinline)) int plain_entry(int count) {
    return survey(count) + 1; // in C function
}

} // namespace geometry

int main(int count, char **) { return geometry::plain_entry(count) + area(count, 3); }
