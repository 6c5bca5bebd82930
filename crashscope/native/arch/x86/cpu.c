/* Which CPU this is and what it can run. */
#include <cpuid.h>

#include "arch.h"
#include "base/text.h"

/* CPUID is slow in a virtual machine, so each leaf is asked once. */
enum source { BASIC_C, BASIC_D, MORE_B, MORE_C, MORE_D, MORE_1_A, AMD_C, SOURCES };

/* Register state that the kernel must have enabled, as bits of XCR0. */
enum { YMM = 0x6, ZMM = 0xe6, TILES = 0x60000 };

static const struct {
    const char *name;
    enum source source;
    unsigned bit, state;
} features[] = {
    {"sse2", BASIC_D, 26, 0},
    {"pni", BASIC_C, 0, 0},
    {"ssse3", BASIC_C, 9, 0},
    {"sse4_1", BASIC_C, 19, 0},
    {"sse4_2", BASIC_C, 20, 0},
    {"sse4a", AMD_C, 6, 0},
    {"popcnt", BASIC_C, 23, 0},
    {"cx16", BASIC_C, 13, 0},
    {"movbe", BASIC_C, 22, 0},
    {"aes", BASIC_C, 25, 0},
    {"pclmulqdq", BASIC_C, 1, 0},
    {"rdrand", BASIC_C, 30, 0},
    {"rdseed", MORE_B, 18, 0},
    {"abm", AMD_C, 5, 0},
    {"bmi1", MORE_B, 3, 0},
    {"bmi2", MORE_B, 8, 0},
    {"adx", MORE_B, 19, 0},
    {"sha_ni", MORE_B, 29, 0},
    {"rtm", MORE_B, 11, 0},
    {"gfni", MORE_C, 8, 0},
    {"tbm", AMD_C, 21, 0},
    {"avx", BASIC_C, 28, YMM},
    {"avx2", MORE_B, 5, YMM},
    {"fma", BASIC_C, 12, YMM},
    {"f16c", BASIC_C, 29, YMM},
    {"fma4", AMD_C, 16, YMM},
    {"xop", AMD_C, 11, YMM},
    {"vaes", MORE_C, 9, YMM},
    {"vpclmulqdq", MORE_C, 10, YMM},
    {"avx_vnni", MORE_1_A, 4, YMM},
    {"avx512f", MORE_B, 16, ZMM},
    {"avx512dq", MORE_B, 17, ZMM},
    {"avx512cd", MORE_B, 28, ZMM},
    {"avx512bw", MORE_B, 30, ZMM},
    {"avx512vl", MORE_B, 31, ZMM},
    {"avx512er", MORE_B, 27, ZMM},
    {"avx512pf", MORE_B, 26, ZMM},
    {"avx512ifma", MORE_B, 21, ZMM},
    {"avx512vbmi", MORE_C, 1, ZMM},
    {"avx512_vbmi2", MORE_C, 6, ZMM},
    {"avx512_vnni", MORE_C, 11, ZMM},
    {"avx512_bitalg", MORE_C, 12, ZMM},
    {"avx512_vpopcntdq", MORE_C, 14, ZMM},
    {"avx512_bf16", MORE_1_A, 5, ZMM},
    {"avx512_fp16", MORE_D, 23, ZMM},
    {"amx_tile", MORE_D, 24, TILES},
};

void cs_arch_cpu_name(char *name, size_t capacity) {
    unsigned words[13] = {0};
    for (size_t part = 0; part < 3; part++) {
        unsigned *word = &words[4 * part];
        __get_cpuid(0x80000002U + (unsigned)part, &word[0], &word[1], &word[2], &word[3]);
    }
    char *brand = (char *)words;
    for (size_t length = strlen(brand); length && brand[length - 1] == ' ';) brand[--length] = '\0';
    cs_copy_string(name, brand, capacity);
}

void cs_arch_each_cpu_feature(void (*visit)(const char *name)) {
    enum { OSXSAVE = 1 << 27 };
    unsigned bits[SOURCES] = {0}, unused, enabled = 0;
    __get_cpuid(1, &unused, &unused, &bits[BASIC_C], &bits[BASIC_D]);
    __get_cpuid_count(7, 0, &unused, &bits[MORE_B], &bits[MORE_C], &bits[MORE_D]);
    __get_cpuid_count(7, 1, &bits[MORE_1_A], &unused, &unused, &unused);
    __get_cpuid(0x80000001U, &unused, &unused, &bits[AMD_C], &unused);
    if (bits[BASIC_C] & OSXSAVE) __asm__ volatile("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));

    for (size_t i = 0; i < CS_COUNT(features); i++)
        if (bits[features[i].source] >> features[i].bit & 1 && !(features[i].state & ~enabled))
            visit(features[i].name);
}
