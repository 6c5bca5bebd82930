#include "state/linux/own_signals.h"

struct cs_unhooked cs_unhooked;
CS_THREAD_LOCAL uint64_t cs_blocked_faults;

bool cs_handler_is_ours(int number) {
    struct sigaction real;
    return cs_unhooked.sigaction(number, NULL, &real) == 0 &&
           real.sa_sigaction == cs_unhooked.our_handler;
}

int cs_private_signal(void) {
    static const int choices[] = {SIGFPE, SIGILL, SIGBUS, SIGTRAP};
    for (size_t i = 0; i < CS_COUNT(choices); i++)
        if (cs_handler_is_ours(choices[i])) return choices[i];
    return 0;
}
