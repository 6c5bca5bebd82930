/* There are two kinds. A bad access is let through if the settings say to keep going. An access
 * that is misaligned only because of `strict` is made on an aligned copy. In both cases the
 * instruction runs again as a single step, after which all is put back. */
#include "entry/linux/signals/heap_faults.h"

#include "heap/check/alignment.h"
#include "heap/check/faults.h"
#include "heap/check/guards.h"
#include "heap/model/features.h"
#include "os/memory.h"
#include "os/os.h"
#include "os/pages.h"
#include "target/memory.h"
#include "unwind/operand.h"

enum { VECTOR = CS_MALLOC_ALIGNMENT, MOST_STEPPING = 256 };

/* What to put back. A thread has one of these only for the length of its step. */
static struct step {
    _Alignas(VECTOR) char copy[VECTOR];
    char before[VECTOR];
    _Atomic uint32_t thread;
    struct cs_breach breaches[2]; /* a string instruction has two operands */
    struct cs_operand moved;      /* its address is 0 if none is */
    uintptr_t base_value;
} *_Atomic steps;

static struct step *step_of(uint32_t thread) {
    for (size_t i = 0; steps && i < MOST_STEPPING; i++)
        if (steps[i].thread == thread) return &steps[i];
    return NULL;
}

static struct step *begin_step(ucontext_t *context) {
    uint32_t thread = cs_os_thread_id();
    if (!cs_own_table((void *_Atomic *)&steps, MOST_STEPPING * sizeof *steps)) return NULL;
    struct step *step = step_of(thread);
    for (size_t i = 0; !step && i < MOST_STEPPING; i++)
        if (atomic_compare_exchange_strong(&steps[i].thread, &(uint32_t){0}, thread))
            step = &steps[i];
    if (!step || cs_context_single_step(context, true)) return step;
    step->thread = 0;
    return NULL;
}

static bool end_step(ucontext_t *context) {
    struct step *step = step_of(cs_os_thread_id());
    if (!step) return false;
    cs_context_single_step(context, false);
    if (step->moved.address) {
        *cs_context_register(context, step->moved.base) = step->base_value;
        if (memcmp(step->copy, step->before, VECTOR) != 0)
            memcpy((void *)step->moved.address, step->copy, VECTOR);
        step->moved.address = 0;
    }
    for (size_t i = 0; i < CS_COUNT(step->breaches); i++) {
        struct cs_breach *breach = &step->breaches[i];
        if (breach->size) cs_os_protect_pages(breach->start, breach->size, true);
        breach->size = 0;
    }
    step->thread = 0;
    return true;
}

/* Without a step the pages stay open, and later accesses to them go unseen. */
static bool let_through(uintptr_t address, const struct cs_registers *registers,
                        ucontext_t *context) {
    struct cs_caller place = {registers->pc, registers->value[CS_REGISTER_SP],
                              registers->value[CS_REGISTER_FP]};
    struct cs_breach breach;
    if (!cs_survive_fault(address, cs_context_access(context), place, &breach)) return false;
    struct step *step = breach.size ? begin_step(context) : NULL;
    if (step) step->breaches[step->breaches[0].size != 0] = breach;
    return true;
}

/* The operand would have been aligned, had the block been. So the instruction is run again with
 * its base register pointed at an aligned copy of the operand. */
static bool realign(const struct cs_registers *registers, ucontext_t *context) {
    struct cs_operand operand;
    if (!cs_memory_operand(registers, &operand) || operand.address % VECTOR == 0) return false;
    struct cs_block block = cs_guarded_block_near(operand.address, true);
    uintptr_t offset = operand.address - block.start;
    if (block.state != CS_BLOCK_LIVE || offset >= block.size || offset % VECTOR ||
        !cs_readable(operand.address + VECTOR - 1))
        return false;
    struct step *step = begin_step(context);
    if (!step) return false;
    cs_align_site_fully(&block);
    cs_peek_bytes(step->before, operand.address, VECTOR);
    memcpy(step->copy, step->before, VECTOR);
    step->moved = operand;
    step->base_value = registers->value[operand.base];
    *cs_context_register(context, operand.base) += (uintptr_t)step->copy - operand.address;
    return true;
}

bool cs_heap_fault_intercept(const siginfo_t *info, ucontext_t *context) {
    if (!cs_heap_has(CS_HAS_CHECKED_BLOCKS) || info->si_code <= 0) return false;
    if (info->si_signo == SIGTRAP) return info->si_code == TRAP_TRACE && end_step(context);
    if (info->si_signo != SIGSEGV) return false;
    struct cs_registers registers;
    cs_context_read(context, &registers);
    return info->si_code == SI_KERNEL ? realign(&registers, context)
                                      : let_through((uintptr_t)info->si_addr, &registers, context);
}
