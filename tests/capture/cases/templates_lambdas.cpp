// Faults in a lambda reached through std::function and templates.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <functional>
#include <vector>

static int *volatile weight;
static volatile int calls;

namespace stats {
template <typename T> struct Series {
    std::vector<T> values;

    __attribute__((noinline)) T sum(const std::function<T(T)> &map) const {
        T total{};
        for (T value : values) total += map(value); // frame 2
        return total;
    }
};

template <typename T> T scale(T value, const volatile T *factor) {
    calls = calls + 1;
    return value * *factor; // frame 0
}
}

int main() {
    stats::Series<int> series{{1, 2, 3}};
    auto weighted = [](int value) {
        return stats::scale(value, weight); // frame 1
    };
    return series.sum(weighted); // frame 3
}
