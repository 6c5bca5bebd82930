/* Alternate signal stacks, without which a stack overflow cannot be handled.
 *
 * The kernel knows the program's own where there is one with room for our handler, and else ours.
 * The program never sees ours: before one of its handlers runs, the signal's frame is moved to
 * where the kernel would have put it. */
#include <errno.h>
#include <sys/auxv.h>

#include "entry/linux/signals/signals.h"
#include "os/linux/kernel.h"
#include "state/thread.h"

/* The program's stack while ours is registered in its place; else empty. */
static CS_THREAD_LOCAL stack_t displaced;

/* Keeps the program's stack reachable for the leak scan, as only the kernel may point to it. */
static CS_THREAD_LOCAL void *volatile given;

static atomic_bool shared_with_program;

static bool is_ours(const stack_t *stack) {
    return cs_local.thread && stack->ss_sp == cs_thread_signal_stack(cs_local.thread);
}

bool cs_is_on_stack(const stack_t *stack, uintptr_t address) {
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static stack_t registered(void) {
    stack_t stack = {.ss_flags = SS_DISABLE};
    CS_SYSCALL(sigaltstack, NULL, &stack);
    return stack;
}

static void register_ours(void) {
    stack_t ours = {.ss_sp = cs_thread_signal_stack(cs_local.thread),
                    .ss_size = CS_SIGNAL_STACK_SIZE};
    CS_SYSCALL(sigaltstack, &ours);
}

/* The kernel's frame grows with the CPU's registers, and has outgrown the traditional sizes. */
static bool has_room_for_us(size_t size) {
    enum { AUXV_MINSIGSTKSZ = 51, UNSTATED_SIZE = sizeof(ucontext_t) + 1024, OUR_FRAMES = 1024 };
    static _Atomic size_t least;
    if (!least) {
        int saved = errno;
        least = CS_MAX(getauxval(AUXV_MINSIGSTKSZ), (unsigned long)UNSTATED_SIZE) + OUR_FRAMES;
        errno = saved;
    }
    return size >= least;
}

void cs_signal_stack_take(void) {
    if (!cs_local.thread) return;
    stack_t stack = registered(); /* its size is 0 if there is none */
    if (has_room_for_us(stack.ss_size)) return;
    if (stack.ss_size) displaced = stack;
    register_ours();
}

static stack_t as_program_sees_it(void) {
    if (!displaced.ss_size) return (stack_t){.ss_flags = SS_DISABLE};
    stack_t stack = displaced;
    stack.ss_flags = cs_is_on_stack(&stack, (uintptr_t)&stack) ? SS_ONSTACK : 0;
    return stack;
}

void cs_signal_stack_give_back(void) {
    stack_t stack = registered();
    if (!is_ours(&stack)) return;
    stack = as_program_sees_it();
    CS_SYSCALL(sigaltstack, &stack);
}

void cs_signal_stacks_share_with_program(void) { shared_with_program = true; }

struct call {
    void (*function)(void *);
    void *argument;
};

/* The kernel refuses the change from the stack that is in use. */
static void register_ours_and_call(void *argument) {
    const struct call *call = argument;
    register_ours();
    call->function(call->argument);
}

/* A small stack, such as Rust's, has no room for a walk of ours, nor for the second signal frame
 * that a handler brings on by calling abort(). So later signals go to ours, until this one's return
 * makes the kernel take the stack in its context again. */
void cs_call_with_room(const ucontext_t *context, void (*function)(void *), void *argument) {
    enum { ROOMY = 32 << 10 };
    const stack_t *stack = &context->uc_stack;
    if (cs_local.thread && cs_is_on_stack(stack, (uintptr_t)context) && stack->ss_size < ROOMY) {
        displaced = *stack;
        cs_arch_call_on_stack(register_ours_and_call, &(struct call){function, argument},
                              cs_local.thread);
    } else {
        function(argument);
    }
}

/* The last third is left for the kernel's frame and for ending the process. */
bool cs_signal_stack_is_nearly_full(uintptr_t sp) {
    return cs_local.thread &&
           sp - (uintptr_t)cs_thread_signal_stack(cs_local.thread) < CS_SIGNAL_STACK_SIZE / 3;
}

/* The kernel is asked to write to each page, as a fault would cost another signal frame. Like its
 * own writing of a frame, this makes the main stack grow. */
static bool is_writable(uintptr_t start, uintptr_t end) {
    enum { SMALLEST_PAGE = 4096 };
    for (uintptr_t at = start & -(uintptr_t)sizeof(uint64_t); at < end;
         at = (at | (SMALLEST_PAGE - 1)) + 1)
        if (CS_SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, at, sizeof(uint64_t)) == -EFAULT)
            return false;
    return start < end;
}

uintptr_t cs_position_frame(uintptr_t frame, bool wants_alternate_stack) {
    enum { ALIGNMENT = 64 }; /* of the saved vector registers */
    const ucontext_t *context = cs_frame_context(frame);
    const stack_t *used = &context->uc_stack;
    uintptr_t sp = cs_context_sp(context), end = (uintptr_t)used->ss_sp + used->ss_size;
    if (!cs_is_on_stack(used, frame) || cs_is_on_stack(used, sp - 1)) return frame;

    /* The kernel has changed stacks, so the frame reaches to the top of the one that it used. */
    bool stands_in = is_ours(used) && (displaced.ss_size || !shared_with_program);
    if (wants_alternate_stack && !stands_in) return frame;
    stack_t programs = stands_in ? displaced : *used;
    uintptr_t top = sp - CS_RED_ZONE;
    bool on_programs = stands_in && cs_is_on_stack(&programs, sp - 1);
    if (wants_alternate_stack && programs.ss_size && !on_programs) {
        top = (uintptr_t)programs.ss_sp + programs.ss_size;
        on_programs = true;
    }
    uintptr_t distance = (top - end) & -(uintptr_t)ALIGNMENT, moved = frame + distance;
    if ((on_programs && !cs_is_on_stack(&programs, moved)) || !is_writable(moved, end + distance))
        return 0;
    memmove((void *)moved, (void *)frame, end - frame);
    cs_frame_moved(moved, distance);
    /* .NET reads from the context whether its handler is on the alternate stack. */
    if (on_programs && has_room_for_us(programs.ss_size))
        cs_frame_context(moved)->uc_stack = programs;
    return moved;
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
