/* Walks real stacks, damaged at random, by this program's own unwind tables, damaged likewise.
 * Usage: fuzz_unwinder SEED ROUNDS. It is linked with the unwinder's sources under sanitizers. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/format/folding.h"
#include "entry/linux/signals/context.h"
#include "heap/stacks/short_stacks.h"
#include "os/linux/hook_table.h"
#include "target/linux/elf_tables.h"
#include "unwind/rules.h"
#include "unwind/tables.h"
#include "unwind/walk.h"

enum { STACK_SIZE = 256 << 10, MOST_CHANGES = 24 };

static uintptr_t tables, tables_end, stack;
static long rounds, frames_walked, whole_walks, cut_walks;
static struct cs_folded folded;

static struct {
    volatile uint8_t *address;
    uint8_t original;
} changes[MOST_CHANGES * sizeof(uintptr_t)];
static size_t change_count;

const struct cs_mapping *cs_first_mapping_of_code(uintptr_t address) { return NULL; }
long cs_syscall(long number, long a, long b, long c, long d, long e, long f) { abort(); }
uint64_t cs_os_monotonic_ms(void) { return 0; }
uint32_t cs_os_thread_id(void) { abort(); }
void cs_read_descriptor_link(uint32_t id, uint64_t descriptor, char *link, size_t size) { abort(); }
static struct cs_hook no_hook __attribute__((used, section("cs_hooks")));

static uintptr_t below(uintptr_t limit) {
    return ((uintptr_t)random() << 31 ^ (uintptr_t)random()) % limit;
}

__attribute__((no_sanitize("address"))) static void change(uintptr_t address, uint8_t value) {
    changes[change_count].address = (uint8_t *)address;
    changes[change_count++].original = *(uint8_t *)address;
    *(uint8_t *)address = value;
}

__attribute__((no_sanitize("address"))) static void undo_changes(void) {
    while (change_count--) *changes[change_count].address = changes[change_count].original;
    change_count = 0;
}

static uintptr_t odd_word(uintptr_t sp) {
    uintptr_t choices[] = {0,
                           UINTPTR_MAX,
                           below(UINTPTR_MAX),
                           sp + below(2048) - 1024,
                           cs_peek(sp + below(256) * CS_WORD),
                           (uintptr_t)odd_word + below(1 << 16)};
    return choices[below(CS_COUNT(choices))];
}

/* Aims at the entries that the walk will use, which random places would mostly miss. */
static void damage(struct cs_registers *registers) {
    uintptr_t sp = registers->value[CS_REGISTER_SP], targets[64];
    size_t count = 0;
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    do {
        struct cs_function_entry entry;
        if (!cs_find_function_entry(walk.registers.pc, &entry)) continue;
        targets[count++] = entry.fde_instructions.at - 16 +
                           below(entry.fde_instructions.end - entry.fde_instructions.at + 16);
        targets[count++] = entry.cie_instructions.at - 16 + below(24);
    } while (count < CS_COUNT(targets) && cs_walk_step(&walk));

    for (uintptr_t left = 1 + below(1 + below(MOST_CHANGES)); left; left--) {
        uintptr_t kind = below(8), word = odd_word(sp), slot = sp + below(256) * CS_WORD;
        uintptr_t target = kind ? targets[below(count)] : tables + below(tables_end - tables);
        if (kind < 5 && cs_within(target, tables, tables_end))
            change(target, (uint8_t)below(below(2) ? 0x30 : 0x100));
        for (size_t i = 0; (kind == 5 || kind == 6) && i < CS_WORD; i++)
            change(slot + i, (uint8_t)(word >> 8 * i));
        if (kind == 7)
            *(below(4) ? &registers->value[below(CS_REGISTER_COUNT)] : &registers->pc) = word;
    }
}

static bool walk_every_way(const struct cs_registers *registers) {
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    walk.depth = below(2) * 1000; /* deep walks use the cached rules */
    cs_fold_start(&folded);
    do {
        cs_fold_add(&folded, (struct cs_entry){walk.registers.pc, 0, walk.found_by});
        frames_walked++;
    } while (cs_walk_step(&walk));
    cs_fold_finish(&folded);
    cs_fold_keep_ends(&folded, below(20), below(20));

    static uint64_t history;
    uintptr_t frames[CS_SHORT_STACK];
    struct cs_caller caller = {registers->pc, registers->value[CS_REGISTER_SP],
                               registers->value[CS_REGISTER_FP]};
    if (!cs_predict_short_stack(&caller, frames, &history))
        cs_walk_short_stack(&caller, frames, &history);
    for (int depth = 0; depth < 1000 && cs_step(&caller); depth++) {}
    return walk.at_root;
}

/* Runs on an alternate stack, so that the interrupted one can be damaged and repaired. */
static void fuzz(int number, siginfo_t *info, void *context) {
    for (long round = 0; round < rounds; round++) {
        struct cs_registers registers;
        cs_context_read(context, &registers);
        if (round) damage(&registers);
        bool whole = walk_every_way(&registers);
        if (!round && !whole) abort();
        ++*(whole ? &whole_walks : &cut_walks);
        undo_changes();
        cs_rules_forget(0, UINTPTR_MAX);
    }
}

static void resume(int number, siginfo_t *info, void *context) {
    uintptr_t *pc = cs_context_pc(context);
    *pc = cs_peek_resumption(*pc);
    if (!*pc) abort();
}

static void interrupted(int number) { raise(SIGUSR1); }

/* Frames of several shapes: variable size, realigned, and interrupted by a signal. */
__attribute__((noinline)) static int descend(int depth) {
    _Alignas(64) volatile char aligned[64] = {1};
    volatile char *variable = __builtin_alloca((size_t)depth + 1);
    *variable = aligned[0];
    return (depth ? descend(depth - 1) : raise(SIGUSR2)) + *variable;
}

int main(int count, char **arguments) {
    srandom((unsigned)atol(arguments[1]));
    rounds = atol(arguments[2]);
    struct cs_module self;
    if (!cs_module_at((uintptr_t)main, &self)) return 2;
    ElfW(Phdr) segment = cs_elf_segment_at(&self, PT_LOAD, self.unwind_index);
    tables = self.unwind_index;
    tables_end = self.bias + segment.p_vaddr + segment.p_memsz;
    uintptr_t page = tables & -(uintptr_t)4096;
    mprotect((void *)page, tables_end - page,
             PROT_READ | PROT_WRITE | (segment.p_flags & PF_X ? PROT_EXEC : 0));

    stack =
        (uintptr_t)mmap(0, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = (void *)stack, .ss_size = STACK_SIZE}, NULL);
    struct sigaction on_fault = {.sa_sigaction = resume, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &on_fault, NULL);
    sigaction(SIGBUS, &on_fault, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = fuzz, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    signal(SIGUSR2, interrupted);
    descend(6);
    printf("%ld %ld %ld\n", whole_walks, cut_walks, frames_walked);
    return 0;
}
