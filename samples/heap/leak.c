/* Loses a copy of every request that it rejects. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int handle(const char *request) {
    char *copy = strdup(request); // allocated
    if (strchr(copy, '7')) return 0;
    free(copy);
    return 1;
}

int main(void) {
    int accepted = 0;
    for (int id = 0; id < 1000; id++) {
        char request[32];
        snprintf(request, sizeof request, "GET /orders/%d", id);
        accepted += handle(request);
    }
    printf("%d accepted\n", accepted);
}
