// One thread computes while it holds a mutex, and the other waits for that.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t mutex;

static void *contend(void *unused) {
    write(1, "!", 1);
    pthread_mutex_lock(&mutex); // contends
    return unused;
}

int main(void) {
    pthread_mutexattr_t naming_owner;
    pthread_mutexattr_init(&naming_owner);
    pthread_mutexattr_settype(&naming_owner, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&mutex, &naming_owner);
    pthread_mutex_lock(&mutex);
    pthread_t thread;
    pthread_create(&thread, NULL, contend, NULL);
    for (;;) {} // computes
}
