// Prints the stack that the handlers of a fault, of abort() and of another signal find.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

static sigjmp_buf resume;

static _Unwind_Reason_Code print_frame(struct _Unwind_Context *frame, void *with_modules) {
    Dl_info found = {0};
    dladdr((char *)_Unwind_GetIP(frame) - 1, &found);
    printf("%s %s\n", found.dli_sname ? found.dli_sname : "?",
           with_modules && found.dli_fname ? found.dli_fname : "");
    return _URC_NO_REASON;
}

// After abort(), the code that the handler returns to is ours.
void trace(int number) {
    _Unwind_Backtrace(print_frame, number == SIGABRT ? NULL : "");
    siglongjmp(resume, 1);
}

void fault(void) { *(volatile int *)8 = 1; }
void give_up(void) { abort(); }
void notify(void) { raise(SIGUSR1); }

int main(void) {
    signal(SIGSEGV, trace);
    signal(SIGABRT, trace);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = trace, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(resume, 1)) fault();
    if (!sigsetjmp(resume, 1)) give_up();
    if (!sigsetjmp(resume, 1)) notify();
}
