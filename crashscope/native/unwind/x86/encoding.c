#include "unwind/x86/encoding.h"

#include "target/memory.h"

/* What follows each opcode:
 *   .  nothing          b  a byte           z  2 or 4 bytes     v  2, 4 or 8 bytes
 *   m  ModRM            B  ModRM and b      Z  ModRM and z      t  ModRM, and a constant to test
 *   w  2 bytes          a  an address       p  an opcode        x  (refused, or handled apart) */
static const char short_forms[] = "mmmmbzxxmmmmbzxx" /* 00 */
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzp.mmmmbzp."
                                  "mmmmbzp.mmmmbzp."
                                  "................" /* 40 */
                                  "................"
                                  "xxxmppppzZbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BZBBmmmmmmmmmmmm" /* 80 */
                                  "..........x....."
                                  "aaaa....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.xxBZx.xx.b.x" /* c0 */
                                  "mmmmbbx.mmmmmmmm"
                                  "bbbbbbbbzzxb...."
                                  "p.pp..tt......mm";

static const char escaped_forms[] = "mmmmx.....x.xm.x" /* 00 */
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "........xxxxxxxx"
                                    "mmmmmmmmmmmmmmmm" /* 40 */
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "BBBBmmm.mmmmmmmm"
                                    "zzzzzzzzzzzzzzzz" /* 80 */
                                    "mmmmmmmmmmmmmmmm"
                                    "xx.mBmxxxx.mBmmm"
                                    "mmmmmmmmmmBmmmmm"
                                    "mmBmBBBm........" /* c0 */
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm";

enum { REX_BASE = 1, REX_INDEX = 2, REX_REG = 4, REX_WIDE = 8, LONGEST = 15 };
enum { EVEX = 0x62, LONG_VEX = 0xc4, SHORT_VEX = 0xc5 };

static unsigned next_byte(struct cs_x86_instruction *instruction) {
    return cs_peek8(instruction->end++);
}

/* The low part, if it is longer than 4 bytes. */
static int32_t next_number(struct cs_x86_instruction *instruction, size_t size) {
    uintptr_t start = instruction->end;
    instruction->end += size;
    return size >= 4 ? (int32_t)cs_peek32(start) : size == 1 ? (int8_t)cs_peek8(start) : 0;
}

static void read_operands(struct cs_x86_instruction *instruction, unsigned rex) {
    unsigned modrm = next_byte(instruction), mode = modrm >> 6, base = modrm & 7;
    instruction->reg = (modrm >> 3 & 7) | (rex & REX_REG ? 8 : 0);
    instruction->in_memory = mode != 3;
    bool has_sib = instruction->in_memory && base == 4;
    if (has_sib) {
        unsigned sib = next_byte(instruction);
        base = sib & 7;
        instruction->index = (sib >> 3 & 7) | (rex & REX_INDEX ? 8 : 0);
        instruction->scale = sib >> 6;
        instruction->indexed = instruction->index != 4;
    }
    bool baseless = mode == 0 && base == 5;
    instruction->base = !baseless                  ? base | (rex & REX_BASE ? 8 : 0)
                        : CS_WORD == 8 && !has_sib ? CS_X86_IP
                                                   : CS_X86_NO_REGISTER;
    instruction->displacement = next_number(instruction, mode == 1               ? 1
                                                         : mode == 2 || baseless ? 4
                                                                                 : 0);
}

/* Reads the rest of the opcode that starts with this byte, and returns its form. */
static int read_opcode(struct cs_x86_instruction *instruction, unsigned byte) {
    enum { MAP_2 = 0x38, MAP_3 = 0x3a };
    if (byte == EVEX || byte == LONG_VEX || byte == SHORT_VEX) {
        unsigned map = byte == SHORT_VEX ? 1 : cs_peek8(instruction->end) & 7;
        instruction->end += byte == EVEX ? 3U : byte == LONG_VEX ? 2U : 1U;
        byte = next_byte(instruction);
        instruction->opcode = CS_X86_VECTOR + byte;
        return map == 1 ? escaped_forms[byte] : map == 3 ? 'B' : 'm';
    }
    instruction->opcode = byte;
    if (byte != CS_X86_ESCAPE >> 8) return short_forms[byte];
    byte = next_byte(instruction);
    instruction->opcode = CS_X86_ESCAPE + byte;
    if (byte != MAP_2 && byte != MAP_3) return escaped_forms[byte];
    instruction->end++;
    return byte == MAP_2 ? 'm' : 'B';
}

static size_t immediate_size(int form, bool narrow, bool wide) {
    size_t operand_size = narrow && !wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B': return 1;
    case 'w': return 2;
    case 'a': return CS_WORD;
    case 'v': return wide ? 8 : operand_size;
    case 'z':
    case 'Z': return operand_size;
    default: return 0;
    }
}

bool cs_x86_split(uintptr_t address, struct cs_x86_instruction *instruction) {
    enum { NARROW = 0x66, REX = 0x40 };
    *instruction = (struct cs_x86_instruction){.end = address};
    unsigned byte, rex = 0;
    bool narrow = false;
    while (short_forms[byte = next_byte(instruction)] == 'p' &&
           instruction->end - address < LONGEST)
        narrow |= byte == NARROW;
    if (CS_WORD == 8 && (byte & 0xf0) == REX) {
        rex = byte;
        byte = next_byte(instruction);
    }
    instruction->low_register = (byte & 7) | (rex & REX_BASE ? 8 : 0);
    instruction->wide = CS_WORD == 8 ? rex & REX_WIDE : !narrow;

    /* A long vector prefix has the two bits for the address, inverted. */
    if (CS_WORD == 8 && (byte == EVEX || byte == LONG_VEX))
        rex |= ~(unsigned)cs_peek8(instruction->end) >> 5 & (REX_BASE | REX_INDEX);
    int form = read_opcode(instruction, byte);
    if (strchr("mBZt", form)) read_operands(instruction, rex);
    if (form == 't') form = instruction->reg % 8 > 1 ? 'm' : byte & 1 ? 'Z' : 'B';
    instruction->immediate = next_number(instruction, immediate_size(form, narrow, rex & REX_WIDE));
    return form != 'x' && form != 'p' && cs_readable(instruction->end - 1);
}
