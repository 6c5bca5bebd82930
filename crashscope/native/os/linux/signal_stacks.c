/* Alternate signal stacks, without which a stack overflow cannot be handled. The program's own is
 * used where it has one; ours stands in, unseen, whenever it has none or one that is too small. */
#include <errno.h>
#include <sys/auxv.h>

#include "base/thread.h"
#include "os/linux/kernel.h"
#include "os/linux/signals.h"

/* The program's stack while ours is registered in its place; else empty. */
static CS_THREAD_LOCAL stack_t displaced;

/* Else only the kernel may point to the program's stack, which a leak scan would find lost. */
static CS_THREAD_LOCAL void *volatile given;

static bool is_ours(const stack_t *stack) {
    return cs_this_thread && stack->ss_sp == cs_thread_signal_stack(cs_this_thread);
}

static stack_t registered(void) {
    stack_t stack = {.ss_flags = SS_DISABLE};
    CS_SYSCALL(sigaltstack, NULL, &stack);
    return stack;
}

static void register_ours(void *thread) {
    stack_t ours = {.ss_sp = cs_thread_signal_stack(thread), .ss_size = CS_SIGNAL_STACK_SIZE};
    CS_SYSCALL(sigaltstack, &ours);
}

/* The kernel's frame grows with the CPU's registers, and has outgrown the traditional sizes. */
static bool has_room_for_us(size_t size) {
    enum { SIGNAL_FRAME_SIZE = 51, UNSTATED_SIZE = sizeof(ucontext_t) + 1024, OUR_FRAMES = 4096 };
    int saved = errno;
    size_t frame = CS_MAX(getauxval(SIGNAL_FRAME_SIZE), (unsigned long)UNSTATED_SIZE);
    errno = saved;
    return size >= frame + OUR_FRAMES;
}

void cs_signal_stack_take(void) {
    if (!cs_this_thread) return;
    size_t size = registered().ss_size; /* 0 if there is none */
    if (size && has_room_for_us(size)) return;
    if (size) displaced = registered();
    register_ours(cs_this_thread);
}

static stack_t as_program_sees_it(void) {
    if (!displaced.ss_size) return (stack_t){.ss_flags = SS_DISABLE};
    stack_t stack = displaced;
    bool on_it = (uintptr_t)&stack - (uintptr_t)stack.ss_sp < stack.ss_size;
    stack.ss_flags = on_it ? SS_ONSTACK : 0;
    return stack;
}

void cs_signal_stack_give_back(void) {
    stack_t stack = registered();
    if (!is_ours(&stack)) return;
    stack = as_program_sees_it();
    CS_SYSCALL(sigaltstack, &stack);
}

/* A handler that ends in abort() now brings on a second signal frame, for which a small stack such
 * as Rust's has no room. So later signals go to ours, until this one returns. */
void cs_signal_stack_make_room(const ucontext_t *context) {
    enum { ROOMY = 64 << 10 };
    const stack_t *stack = &context->uc_stack;
    struct cs_thread *thread = cs_this_thread;
    bool on_it = (uintptr_t)context - (uintptr_t)stack->ss_sp < stack->ss_size;
    if (!thread || !on_it || stack->ss_size >= ROOMY) return;
    displaced = *stack;
    /* The kernel refuses the change from the stack that is in use. */
    cs_arch_call_on_stack(register_ours, thread, thread);
}

bool cs_signal_stack_overflowed(const ucontext_t *context) {
    enum { GUARD = 4096, SIGNAL_FRAME = 16 << 10 };
    if (!cs_this_thread) return false;
    struct cs_registers registers;
    cs_context_read(context, &registers);
    uintptr_t lowest = (uintptr_t)cs_thread_signal_stack(cs_this_thread);
    return cs_within(registers.value[CS_REGISTER_SP], lowest - GUARD, lowest + SIGNAL_FRAME);
}

CS_HOOK(CS_HOOKS_PROCESS, int, sigaltstack, const stack_t *stack, stack_t *old) {
    int result = CS_REAL(sigaltstack)(stack, old);
    if (result != 0) return result;
    if (stack) given = stack->ss_sp;
    if (old && is_ours(old)) *old = as_program_sees_it();
    if (stack && cs_signals_are_ours()) {
        displaced.ss_size = 0;
        cs_signal_stack_take();
    }
    return 0;
}
