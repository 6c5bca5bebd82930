// Two threads wait for each other, with mutexes that name their owners on every C library.
#include <pthread.h>
#include <unistd.h>
static pthread_mutex_t first, second;
static pthread_barrier_t both;

__attribute__((noipa)) static void take(pthread_mutex_t *own, pthread_mutex_t *other) {
    pthread_mutex_lock(own);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(other); // waits
    pthread_mutex_unlock(own);
}
static void *forwards(void *unused) { return take(&first, &second), unused; } // called
static void *backwards(void *unused) { return take(&second, &first), unused; }

int main(void) {
    pthread_t thread;
    pthread_mutexattr_t naming_owner;
    pthread_mutexattr_init(&naming_owner);
    pthread_mutexattr_settype(&naming_owner, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&first, &naming_owner), pthread_mutex_init(&second, &naming_owner);
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&thread, NULL, forwards, NULL);
    pthread_create(&thread, NULL, backwards, NULL);
    sleep(3); // sleeps
}
