/* Processes that fork, and that end in other ways than by exit(). */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

static void lose(int blocks) {
    while (blocks--) sink = malloc(100); // lost
    sink = NULL;
}

static void *churn(void *unused) {
    for (;;) free(sink = malloc(50));
}

static int status_of_children(void) {
    int status, worst = 0;
    while (wait(&status) > 0) worst |= status;
    return worst != 0;
}

int main(int count, char **words) {
    const char *scenario = words[1];
    if (strcmp(scenario, "fork") == 0) {
        lose(30);
        for (int blocks = 0; blocks <= 20; blocks += 10)
            if (!fork()) lose(blocks), _exit(0);
        return status_of_children();
    }
    if (strcmp(scenario, "fork_while_busy") == 0) {
        pthread_create(&(pthread_t){0}, NULL, churn, NULL);
        for (int i = 0; i < 100; i++)
            if (!fork()) free(malloc(10)), exit(0);
        return status_of_children();
    }
    char *volatile held = malloc(777);
    lose(40);
    if (strcmp(scenario, "busy") == 0) {
        puts("ready");
        fflush(stdout);
        churn(NULL);
    }
    struct sigaction action;
    int number = atoi(words[2]);
    signal(number, SIG_IGN);
    signal(number, SIG_DFL);
    sigaction(number, NULL, &action);
    if (action.sa_handler == SIG_DFL) raise(number);
    free(held);
}
