// An uncaught exception whose what() faults when we ask it.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <cstdlib>
#include <exception>

static const char *volatile *volatile message;

struct Broken : std::exception {
    const char *what() const noexcept override { return *message; }
};

int main() {
    std::set_terminate(std::abort);
    throw Broken(); // frame 0
}
