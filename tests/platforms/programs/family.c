// Only the grandchild, which is a fork of a program that was executed, loses memory.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile last;

int main(int count, char **arguments) {
    if (fork()) return wait(NULL) < 0;
    if (count == 1) execl(arguments[0], arguments[0], "again", NULL);
    for (int i = 0; i < 20; i++) last = malloc(1000); // loses
    last = NULL;
}
