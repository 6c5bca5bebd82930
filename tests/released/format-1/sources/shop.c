/* Fails in the way that its argument names. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct order { long id, total; };
static struct order *volatile current;
static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER;

static void charge(struct order *order) {
    order->total += 5;  // null
}

static void check_stock(int items) {
    assert(items > 0);  // assertion
}

static void *restock(void *unused) {
    pthread_mutex_lock(&stock);  // hang
    return unused;
}

static void wait_for_restock(void) {
    pthread_t thread;
    pthread_mutex_lock(&stock);
    pthread_create(&thread, NULL, restock, NULL);
    pthread_join(thread, NULL);
}

static void lose_orders(void) {
    for (int i = 0; i < 10; i++)
        current = malloc(48);  // leak
    current = NULL;
}

static void queue_orders(void) {
    static void *backlog[1000];
    for (int i = 0; i < 1000; i++) {
        backlog[i] = malloc(20000);  // growth
        usleep(20000);
    }
}

static void overfill_label(void) {
    char *label = malloc(8);
    label[8] = 'x';
    free(label);  // overflow
}

static void follow_freed_order(void) {
    struct order **next = malloc(32);
    free(next);
    (*next)->total = 1;  // stale
}

int main(int count, char **words) {
    if (!strcmp(words[1], "null")) charge(current);
    if (!strcmp(words[1], "assertion")) check_stock(count - 2);
    if (!strcmp(words[1], "hang")) wait_for_restock();
    if (!strcmp(words[1], "leak")) lose_orders();
    if (!strcmp(words[1], "growth")) queue_orders();
    if (!strcmp(words[1], "overflow")) overfill_label();
    if (!strcmp(words[1], "stale")) follow_freed_order();
    return 0;
}
