/* The string functions that finding the hooked functions needs, for this library alone.
 *
 * A sanitizer stands in for the C library's, and cannot run them until it has looked them up.
 * Before glibc 2.34 that lookup calls calloc(), and so reaches our hooks first. The reads are
 * volatile so that no compiler turns a loop back into a call of the same function. */
#include <stddef.h>

size_t strlen(const char *string) {
    size_t length = 0;
    while (((const volatile char *)string)[length]) length++;
    return length;
}

int strcmp(const char *first, const char *second) {
    const volatile unsigned char *a = (const void *)first, *b = (const void *)second;
    while (*a && *a == *b) a++, b++;
    return *a - *b;
}
