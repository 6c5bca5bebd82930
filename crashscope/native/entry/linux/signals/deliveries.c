#include "entry/linux/signals/deliveries.h"

#include "cpython/interpreter.h"
#include "entry/linux/signals/signals.h"
#include "os/fork.h"
#include "target/memory.h"

/* How many frames a handler may have between it and the next signal. */
enum { DEEPEST_HANDLER = 200 };

static CS_THREAD_LOCAL bool any_began; /* if not, no walk is needed */

/* For each signal, the last delivery during which the kernel would have had it blocked. */
static CS_THREAD_LOCAL const ucontext_t *blocking[CS_LAST_FATAL_SIGNAL + 1];

/* The mark is the handler's address, in a field that the kernel clears in every frame and never
 * reads. */
uintptr_t cs_delivery_handler(const ucontext_t *context) {
    return cs_peek((uintptr_t)&context->uc_link);
}

void cs_delivery_begins(int number, const struct sigaction *action, ucontext_t *context) {
    context->uc_link = (ucontext_t *)(uintptr_t)action->sa_handler;
    any_began = true;
    bool is_really_blocked = !(cs_never_blocked & CS_SIGNAL_BIT(number));
    blocking[number] = action->sa_flags & SA_NODEFER || is_really_blocked ? NULL : context;
}

void cs_deliveries_unblock(uint64_t signals) {
    for (int number = 1; any_began && number <= CS_LAST_FATAL_SIGNAL; number++)
        if (signals & CS_SIGNAL_BIT(number)) blocking[number] = NULL;
}

struct cs_walk cs_walk_from_context(const ucontext_t *context) {
    struct cs_registers registers;
    cs_context_read(context, &registers);
    return cs_walk_from(&registers, CS_BY_CONTEXT);
}

/* The context of the marked delivery that the walk has reached the end of, or NULL. */
static const ucontext_t *delivery_at(const struct cs_walk *walk) {
    uintptr_t offset = cs_signal_frame_offset(walk->registers.pc);
    if (offset < offsetof(ucontext_t, uc_mcontext)) return NULL; /* i386 has a shorter form too */
    const ucontext_t *context =
        (const ucontext_t *)(cs_walk_sp(walk) + offset - offsetof(ucontext_t, uc_mcontext));
    return cs_delivery_handler(context) ? context : NULL;
}

struct cs_deliveries cs_find_deliveries(struct cs_walk walk) {
    struct cs_deliveries found = {.first = NULL};
    for (int depth = 0; any_began && depth < DEEPEST_HANDLER; depth++) {
        const ucontext_t *context = delivery_at(&walk);
        if (context) {
            found.first = context;
            found.through_python |= cs_python_contains(cs_delivery_handler(context));
            depth = 0;
        }
        if (!cs_walk_step(&walk)) break;
    }
    return found;
}

const ucontext_t *cs_original_context(const ucontext_t *context) {
    const ucontext_t *first = cs_find_deliveries(cs_walk_from_context(context)).first;
    return first ? first : context;
}

/* A runtime that faults on purpose gets here all the time. Its last frame is then mostly below the
 * stack pointer, or overwritten, and needs no walk. The walk stops at a frame that was guessed:
 * a stale one from an old handler would make a handled fault look nested, and so fatal. */
static bool is_under_way(const ucontext_t *earlier, const ucontext_t *context) {
    uintptr_t sp = cs_context_sp(context);
    stack_t stack;
    if (sp > (uintptr_t)earlier || !cs_delivery_handler(earlier) ||
        cs_peek_bytes(&stack, (uintptr_t)&earlier->uc_stack, sizeof stack) != sizeof stack ||
        (cs_is_on_stack(&stack, (uintptr_t)earlier) && !cs_is_on_stack(&stack, sp)))
        return false;
    struct cs_walk walk = cs_walk_from_context(context);
    for (int depth = 0; depth < DEEPEST_HANDLER && cs_walk_sp(&walk) <= (uintptr_t)earlier &&
                        cs_walk_step(&walk) && walk.found_by != CS_BY_SCAN;
         depth++)
        if (delivery_at(&walk) == earlier) return true;
    return false;
}

bool cs_is_being_handled(int number, const ucontext_t *context) {
    return blocking[number] && is_under_way(blocking[number], context);
}

/* A child that a handler forks has had no fault of its own. */
static void forget_deliveries(void) { any_began = false; }
CS_AFTER_FORK(forget_deliveries);
