// A queue grows for three seconds, and is emptied at exit.
// build: -O2 -g -fomit-frame-pointer
// heap: track
// finding: growth
#include <stdlib.h>
#include <unistd.h>

static void **newest;

int main(void) {
    for (int i = 0; i < 3000; i++) {
        void **entry = calloc(1, 4096); // allocated
        *entry = newest;
        newest = entry;
        if (i % 10 == 0) usleep(10000);
    }
    for (void **older; newest; newest = older) {
        older = *newest;
        free(newest);
    }
}
