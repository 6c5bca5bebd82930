/* The machine context that Linux hands to a signal handler. */
#include <errno.h>
#include <sys/syscall.h>

#include "entry/linux/signals/context.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "target/memory.h"

void cs_mend_thread_pointer(void) {
    enum { GET_FS = 0x1003 };
    uintptr_t pointer = 0;
    CS_SYSCALL(arch_prctl, GET_FS, &pointer);
    if (pointer) *(uintptr_t *)pointer = pointer;
}

uintptr_t *cs_context_register(ucontext_t *context, size_t number) {
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t *)&context->uc_mcontext.gregs[places[number]];
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

enum { SYSCALL_LENGTH = 2 };

/* That of a semaphore or a condition variable: FUTEX_WAIT_BITSET with any flags, and every bit. */
static bool is_futex_wait(const uintptr_t *arguments) {
    enum { WAIT_BITSET = 9, FUTEX_FLAGS = 0x180 };
    return (arguments[1] & ~(uintptr_t)FUTEX_FLAGS) == WAIT_BITSET &&
           (uint32_t)arguments[5] == UINT32_MAX && cs_readable(arguments[0]);
}

/* An event loop's wait with no timer: an epoll descriptor, a timeout of -1, and no signal mask. */
static bool is_endless_epoll_wait(const uintptr_t *arguments) {
    char link[32];
    if ((int32_t)arguments[3] != -1 || arguments[4]) return false;
    cs_read_descriptor_link(cs_os_thread_id(), arguments[0], link, sizeof link);
    return cs_ends_with(link, ":[eventpoll]");
}

/* The number of a call that has failed with EINTR, or -1. The result has replaced it, but mostly
 * the instruction before is `mov $NUMBER, %eax`. Where it is not, as in every call that can be
 * cancelled since glibc 2.41, the waits that explain a hang are still known by their arguments. */
static long interrupted_call(uintptr_t call, const uintptr_t *arguments) {
    enum { MOV_TO_EAX = 0xb8, MOV_LENGTH = 5, MOST_CALLS = 1024 };
    if (cs_peek8(call - MOV_LENGTH) == MOV_TO_EAX && cs_peek32(call - 4) < MOST_CALLS)
        return cs_peek32(call - 4);
    if (is_futex_wait(arguments)) return SYS_futex;
    return is_endless_epoll_wait(arguments) ? SYS_epoll_wait : -1;
}

/* The instruction leaves its own end in rcx. If the kernel will make the call again, it has gone
 * back to the instruction, and put the number back in rax. */
void cs_context_syscall(const ucontext_t *context, struct cs_interrupted *thread) {
    static const int slots[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    const greg_t *saved = context->uc_mcontext.gregs;
    uintptr_t call = (uintptr_t)saved[REG_RCX] - SYSCALL_LENGTH, pc = (uintptr_t)saved[REG_RIP];
    thread->was_running = pc != call && saved[REG_RAX] != -EINTR;
    if (!CS_PEEK_EQUALS(call, "\x0f\x05")) return;
    for (size_t i = 0; i < CS_COUNT(slots); i++) thread->arguments[i] = (uintptr_t)saved[slots[i]];
    if (pc == call)
        thread->syscall = saved[REG_RAX];
    else if (pc == call + SYSCALL_LENGTH && saved[REG_RAX] == -EINTR)
        thread->syscall = interrupted_call(call, thread->arguments);
}

void cs_context_repeat_syscall(ucontext_t *context, long number) {
    greg_t *saved = context->uc_mcontext.gregs;
    if (saved[REG_RAX] != -EINTR) return;
    saved[REG_RAX] = number;
    saved[REG_RIP] -= SYSCALL_LENGTH;
}
