/* Fills one element more than it has allocated. */
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    int months = 12;
    int *totals = malloc(months * sizeof *totals); // allocated
    for (int month = 1; month <= months; month++)
        totals[month] = 100 * month; // misused
    printf("%d\n", totals[1]);
    free(totals);
}
