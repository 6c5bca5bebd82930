// Faults inside three levels of inlined functions.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#define INLINE static inline __attribute__((always_inline))

static volatile int *volatile source;
static volatile int reads;

INLINE int inner(volatile int *p) {
    reads++;
    return *p; // frame 0
}

INLINE int middle(volatile int *p) {
    return inner(p) * 3; // frame 1
}

INLINE int outer(volatile int *p) {
    return middle(p) + 5; // frame 2
}

__attribute__((noinline)) int compute(void) {
    return outer(source) ^ 9; // frame 3
}

int main(void) {
    return compute() + 1; // frame 4
}
