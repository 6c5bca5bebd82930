#include "entry/linux/signals/asking.h"

#include <errno.h>
#include <sys/auxv.h>

#include "capture/dump.h"
#include "cpython/interpreter.h"
#include "entry/linux/signals/signals.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/services.h"
#include "state/thread.h"
#include "target/linux/thread_requests.h"
#include "target/modules.h"

/* Whoever may signal a setuid program must not learn its addresses, and the program's own filter
 * may kill it for making a socket. In the middle of a hook the tables are not fit to be read; the
 * asker then tries again. */
static bool may_answer(ucontext_t *context) {
    return cs_signals_are_ours() && !getauxval(AT_SECURE) && !cs_os_has_own_filter() &&
           cs_local.activity != CS_IN_LIBRARY && !cs_is_own_code(*cs_context_pc(context)) &&
           !cs_dump_lock_is_mine();
}

static void send_dump(uint32_t socket_number) {
    enum { DIGITS = 16 };
    char path[CS_PATH_SIZE];
    struct cs_text name = cs_text_in(path, sizeof path);
    cs_text_add_hex(&name, socket_number, DIGITS);
    cs_dump_now(&(struct cs_dump_request){
        .kind = "request", .route = CS_TO_ASKER, .is_from_outside = true, .path = path});
}

/* Such a signal would have interrupted the call too. */
static bool has_other_signal(const ucontext_t *context) {
    uint64_t pending = 0;
    CS_SYSCALL(rt_sigpending, &pending, sizeof pending);
    return pending & ~cs_signal_bits(&context->uc_sigmask) & ~CS_SIGNAL_BIT(CS_ASKING_SIGNAL);
}

void cs_answer_asker(const siginfo_t *info, ucontext_t *context) {
    int saved = errno;
    struct cs_interrupted interrupted = {.syscall = -1};
    cs_context_read(context, &interrupted.registers);
    cs_context_syscall(context, &interrupted);
    if (info->si_code == SI_QUEUE && may_answer(context)) {
        cs_interrupted = &interrupted;
        send_dump((uint32_t)info->si_value.sival_int);
        cs_interrupted = NULL;
    }
    /* A call that is made again starts its timeout again. Python repeats it with what is left. */
    if (interrupted.syscall >= 0 && interrupted.syscall != SYS_close && !cs_python.start &&
        !has_other_signal(context))
        cs_context_repeat_syscall(context, interrupted.syscall);
    errno = saved;
}
