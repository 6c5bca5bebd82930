/* Returns early without closing a file. */
#include <stdio.h>

static int first_byte(const char *path) {
    FILE *file = fopen(path, "r"); // allocated
    int byte = file ? fgetc(file) : EOF;
    if (byte == EOF) return 0;
    fclose(file);
    return byte;
}

int main(void) {
    for (int i = 0; i < 3; i++) first_byte("/dev/null");
}
