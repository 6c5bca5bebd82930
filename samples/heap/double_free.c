/* Two functions each believe that they own a message. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void deliver(char *message) {
    puts(message);
    free(message); // freed
}

int main(void) {
    char *message = strdup("shipped"); // allocated
    deliver(message);
    free(message); // misused
}
