// Inline code that two units share, so that the linker drops one copy of it.
#pragma once

extern volatile int sink;

namespace geometry {

template <typename T> struct Vector {
    T x, y;
    __attribute__((always_inline)) T dot(const Vector &other) const {
        sink = 1; // in dot
        return x * other.x + y * other.y;
    }
};

template <typename T> __attribute__((noinline)) T norm(const Vector<T> &vector) {
    return vector.dot(vector); // calls dot
}

template <typename Action> __attribute__((noinline)) void repeat(int count, Action action) {
    for (int i = 0; i < count; i++)
        action(i);
}

} // namespace geometry
