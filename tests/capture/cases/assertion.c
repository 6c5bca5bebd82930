// Fails an assert.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <assert.h>

static volatile int balance = 5;

__attribute__((noinline)) int withdraw(int amount) {
    assert(amount <= balance); // frame 0
    return balance - amount;
}

int main(void) {
    return withdraw(10) + 1; // frame 1
}
