// Jumps through a null pointer, below a frame that was itself called through a pointer.
// build: -O2 -g -fno-omit-frame-pointer
// signal: SIGSEGV
// cause: bad-call
static int (*volatile hook)(int);

__attribute__((noipa)) int notify(int event) { return hook(event); }

int main(int count, char **arguments) {
    return notify(count) + 1; // frame 1
}
