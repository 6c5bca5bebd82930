/* Checks one function for leaks, linked with the library: cc -g checkpoint.c $(crashscope flags) */
#include <crashscope.h>
#include <stdio.h>
#include <stdlib.h>

struct order {
    char *note;
};

static void process_order(void) {
    struct order *order = malloc(sizeof *order);
    order->note = calloc(1, 80); // allocated
    free(order);
}

int main(void) {
    crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
    crashscope_annotate("version", "2.1");

    struct crashscope_leak_check check;
    crashscope_leak_check_begin(&check);
    for (int i = 0; i < 50; i++) process_order();
    crashscope_leak_check_end(&check);
    printf("%zu bytes lost in %zu blocks\n", check.lost_bytes, check.lost_blocks);
}
