#include "shapes.h"

#define TEN(step) step step step step step step step step step step

// Dropped by --gc-sections, and long enough to overlap real code once its address is 0.
int never_called(int value) {
    TEN(TEN(TEN(sink = sink + value;))) // discarded
    return geometry::Vector<int>{value, 1}.dot({2, 3});
}

__attribute__((noinline)) int area(int width, int height) {
    geometry::Vector<int> corner{width, height};
    return geometry::norm(corner) + corner.dot({sink, 1});
}
