/* Which CPU this is and what it can run. Only the kernel may ask the CPU, and it passes on this. */
#include <sys/auxv.h>

#include "arch.h"
#include "base/text.h"

/* By their bits in AT_HWCAP and in AT_HWCAP2. */
static const char *const features[2][32] = {
    {"fp",      "asimd", NULL,      "aes",   "pmull",    "sha1",   "sha2", "crc32",
     "atomics", "fphp",  "asimdhp", NULL,    "asimdrdm", "jscvt",  "fcma", "lrcpc",
     "dcpop",   "sha3",  "sm3",     "sm4",   "asimddp",  "sha512", "sve",  "asimdfhm",
     NULL,      NULL,    "ilrcpc",  "flagm", NULL,       "sb",     "paca", "pacg"},
    {[1] = "sve2",
     [7] = "flagm2",
     [8] = "frint",
     [13] = "i8mm",
     [14] = "bf16",
     [16] = "rng",
     [17] = "bti",
     [18] = "mte",
     [23] = "sme"},
};

void cs_arch_cpu_name(char *name, size_t capacity) {
    enum { EMULATES_ID_REGISTERS = 1 << 11 };
    struct cs_text text = cs_text_in(name, capacity);
    if (!(getauxval(AT_HWCAP) & EMULATES_ID_REGISTERS)) return;
    uint64_t id;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    CS_TEXT_ADD(&text, "implementer 0x");
    cs_text_add_hex(&text, id >> 24 & 0xff, 2);
    CS_TEXT_ADD(&text, " part 0x");
    cs_text_add_hex(&text, id >> 4 & 0xfff, 3);
}

void cs_arch_each_cpu_feature(void (*visit)(const char *name)) {
    for (size_t word = 0; word < CS_COUNT(features); word++) {
        unsigned long bits = getauxval(word ? AT_HWCAP2 : AT_HWCAP);
        for (size_t bit = 0; bit < CS_COUNT(*features); bit++)
            if (bits >> bit & 1 && features[word][bit]) visit(features[word][bit]);
    }
}

/* The counter may run at only 24 MHz, which is slower than a program allocates. */
uint64_t cs_arch_ticks(void) {
    enum { STEPS_A_TICK = 16 };
    static CS_THREAD_LOCAL uint64_t last;
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return last = CS_MAX(count * STEPS_A_TICK, last + 1);
}
