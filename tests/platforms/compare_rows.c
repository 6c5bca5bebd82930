/* Derives a row at each call in a library, and at some other instructions, and compares it with the
 * library's own unwind table. Usage: compare_rows LIBRARY. It prints each difference, and then for
 * calls and for the rest how many rows were the same, different, and not found. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "unwind/effects.h"
#include "entry/linux/signals/context.h"
#include "target/linux/elf_tables.h"
#include "unwind/derive.h"
#include "os/linux/hook_table.h"

enum { SAME, DIFFERENT, NOT_FOUND, OUTCOMES, INTERRUPTED_EVERY = 16 };

static long counts[2][OUTCOMES];

const struct cs_mapping *cs_first_mapping_of_code(uintptr_t address) { return NULL; }
long cs_syscall(long number, long a, long b, long c, long d, long e, long f) { abort(); }
uint32_t cs_os_thread_id(void) { abort(); }
void cs_read_descriptor_link(uint32_t id, uint64_t descriptor, char *link, size_t capacity) { abort(); }
static struct cs_hook no_hook __attribute__((used, section("cs_hooks")));

static bool same_column(const struct cs_row *a, const struct cs_row *b, size_t column) {
    return a->kinds[column] == b->kinds[column] &&
           (a->kinds[column] == CS_UNCHANGED || a->operands[column] == b->operands[column]);
}

static void compare(const struct cs_function_entry *entry, uintptr_t pc, bool interrupted, uintptr_t bias) {
    struct cs_row stated, derived;
    if (!cs_compute_row(entry, pc - !interrupted, &stated) || stated.cfa_expression ||
        stated.kinds[CS_REGISTER_RA] == CS_UNDEFINED)
        return;
    if (!cs_derive_row(pc, interrupted, &derived) || derived.kinds[CS_REGISTER_RA] == CS_UNDEFINED) {
        counts[interrupted][NOT_FOUND]++;
        return;
    }
    /* A frame may be described from sp or from fp. In a prologue or an epilogue, a register and its
     * saved copy are both right. */
    bool same = (stated.cfa_register != derived.cfa_register || stated.cfa_offset == derived.cfa_offset) &&
                (interrupted || (same_column(&stated, &derived, CS_REGISTER_RA) &&
                                 same_column(&stated, &derived, CS_REGISTER_FP)));
    counts[interrupted][same ? SAME : DIFFERENT]++;
    if (!same)
        fprintf(stderr, "%zx%s: CFA %zd, not %zd\n", pc - bias, interrupted ? " (interrupted)" : "",
                derived.cfa_offset, stated.cfa_offset);
}

static void resume(int number, siginfo_t *info, void *context) {
    uintptr_t *pc = cs_context_pc(context);
    *pc = cs_peek_resumption(*pc);
    if (!*pc) abort();
}

int main(int count, char **arguments) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = resume, .sa_flags = SA_SIGINFO}, NULL);
    struct link_map *link = dlopen(arguments[1], RTLD_LAZY);
    struct cs_module module;
    if (!link || !cs_module_at((uintptr_t)link->l_ld, &module)) return 2;

    uint32_t functions = cs_peek32(module.unwind_index + 8);
    for (uint32_t i = 0; i < functions; i++) {
        uintptr_t pc = module.unwind_index + (int32_t)cs_peek32(module.unwind_index + 12 + 8 * i);
        struct cs_function_entry entry;
        if (!cs_find_function_entry(pc, &entry)) continue;
        for (unsigned seen = 1; pc && pc < entry.end; seen++) {
            struct cs_effects effects = cs_arch_effects_at(pc);
            if (effects.flow == CS_FLOW_CALL) compare(&entry, effects.next, false, module.bias);
            /* Padding is never run, and has no effects. */
            if (seen % INTERRUPTED_EVERY == 0 && (effects.count || effects.flow != CS_FLOW_ON))
                compare(&entry, pc, true, module.bias);
            pc = effects.next;
        }
    }
    for (int kind = 0; kind < 2; kind++)
        printf("%ld %ld %ld\n", counts[kind][SAME], counts[kind][DIFFERENT], counts[kind][NOT_FOUND]);
    return 0;
}
