// An uncaught exception whose what() hangs when we ask it.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <exception>
#include <unistd.h>

struct Stuck : std::exception {
    const char *what() const noexcept override {
        static int calls;
        while (calls) pause();
        calls++;
        return "stuck";
    }
};

int main() {
    throw Stuck(); // frame 0
}
