// Throws a std::runtime_error that nothing catches.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <stdexcept>

static volatile int port = -1;

__attribute__((noinline)) int checked_port() {
    if (port < 0) throw std::runtime_error("port must not be negative"); // frame 0
    return port;
}

int main() {
    return checked_port() + 1; // frame 1
}
