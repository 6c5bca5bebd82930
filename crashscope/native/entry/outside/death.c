/* A handler such as faulthandler's ends the process with a signal of its own, and that is all that
 * the core file's notes tell. The fault itself is still in the signal frame on the stack. */
#include "entry/outside/death.h"

#include <signal.h>

#include "entry/linux/signals/fatal_signals.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "target/outside/target.h"
#include "unwind/signal_frame.h"
#include "unwind/walk.h"

/* Walks on until it has passed a signal frame, and returns where that has its registers; or 0. */
static uintptr_t pass_signal_frame(struct cs_walk *walk, int most_frames) {
    for (int depth = 0; depth < most_frames; depth++) {
        uintptr_t offset = cs_signal_frame_offset(walk->registers.pc), sp = cs_walk_sp(walk);
        if (!cs_walk_step(walk) || walk->found_by == CS_BY_SCAN) break;
        if (offset) return sp + offset;
    }
    return 0;
}

/* Handlers may pass the signal on to each other, so the outermost frame is the first. */
static void go_back_to_first_signal(struct cs_fault *fault) {
    enum { DEEPEST_HANDLER = 200, MOST_HANDLERS = 8 };
    struct cs_walk walk = cs_walk_from(&fault->registers, CS_BY_CONTEXT);
    for (int count = 0; count < MOST_HANDLERS; count++) {
        uintptr_t saved = pass_signal_frame(&walk, DEEPEST_HANDLER);
        if (!saved) return;
        struct cs_fault first = {.number = fault->number, .registers = walk.registers};
        if (fault->number == SIGABRT && cs_find_caller_of_abort(walk)) {
            fault->registers = walk.registers;
        } else if (cs_read_saved_fault(saved, &first)) {
            cs_name_signal(&first, first.number);
            *fault = first;
        }
    }
}

static bool take_saved_fault_in(uintptr_t start, uintptr_t end, struct cs_fault *fault) {
    for (uintptr_t at = start; at < end; at += CS_WORD) {
        struct cs_fault first = {.number = fault->number};
        if (cs_peek(at) != fault->registers.pc) continue;
        cs_read_signal_frame(at - cs_saved_pc_offset, &first.registers);
        size_t size = sizeof first.registers.value;
        bool is_same = memcmp(first.registers.value, fault->registers.value, size) == 0;
        if (!is_same || !cs_read_saved_fault(at - cs_saved_pc_offset, &first)) continue;
        cs_name_signal(&first, first.number);
        *fault = first;
        return true;
    }
    return false;
}

/* A signal that a handler raises mostly arrives only once the handler has returned, when the thread
 * is back at the faulting instruction. The frame is then dead, but still has these very registers.
 * It lies just below the stack pointer, or on an alternate stack, which may be anywhere. */
static void find_dead_frame(struct cs_fault *fault) {
    enum { LARGEST_FRAME = 32 << 10, MOST_OF_A_MAPPING = 4 << 20, MOST_IN_ALL = 32 << 20 };
    uintptr_t sp = fault->registers.value[CS_REGISTER_SP] & -(uintptr_t)CS_WORD;
    if (take_saved_fault_in(sp - LARGEST_FRAME, sp, fault)) return;
    for (size_t i = 0, searched = 0; i < cs_mapping_count && searched < MOST_IN_ALL; i++) {
        const struct cs_mapping *mapping = &cs_mappings[i];
        size_t size = CS_MIN(mapping->end - mapping->start, (uintptr_t)MOST_OF_A_MAPPING);
        if (mapping->access[1] != 'w') continue;
        if (take_saved_fault_in(mapping->start, mapping->start + size, fault)) return;
        searched += size;
    }
}

static bool is_writable(uintptr_t address) {
    const struct cs_mapping *mapping = cs_mapping_at(address);
    return mapping && mapping->access[1] == 'w';
}

/* If a full stack has no room for the program's handler, the kernel kills with a signal that has no
 * address. The fault was at the stack's end. */
static void look_for_full_stack(struct cs_fault *fault) {
    uintptr_t sp = fault->registers.value[CS_REGISTER_SP];
    if (is_writable(sp - CS_WORD)) return;
    fault->address = is_writable(sp) ? sp - CS_WORD : sp;
    fault->code = cs_mapping_at(fault->address) ? SEGV_ACCERR : SEGV_MAPERR;
}

void cs_describe_death(struct cs_fault *fault) {
    const struct cs_outside_signal *signal = &cs_outside->signal;
    struct cs_thread_view view;
    cs_outside_describe_thread(0, &view);
    *fault = (struct cs_fault){.name = signal->name,
                               .number = signal->number,
                               .code = signal->code,
                               .sent = signal->code <= 0,
                               .aborted = signal->number == SIGABRT,
                               .sender = signal->sender,
                               .address = signal->address,
                               .registers = view.registers,
                               .thread = view};
    bool is_from_itself = fault->sender == cs_outside->process_id && !view.syscall;
    fault->is_unprovoked = !cs_fatal_signal_name(fault->number) || (fault->sent && !is_from_itself);
    if (!fault->registers.known || !cs_fatal_signal_name(fault->number)) return;
    if (fault->number == SIGSEGV && fault->code == SI_KERNEL) look_for_full_stack(fault);
    if (!fault->sent || fault->sender != cs_outside->process_id) return;
    go_back_to_first_signal(fault);
    if (fault->sent && !fault->aborted) find_dead_frame(fault);
}

void cs_leave_our_handler(struct cs_registers *registers) {
    enum { DEEPEST = 16 };
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    if (cs_outside->signal.name && cs_is_own_code(registers->pc) &&
        pass_signal_frame(&walk, DEEPEST))
        *registers = walk.registers;
}
