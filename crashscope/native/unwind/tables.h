/* Reading .eh_frame: from an address to the row that says where its caller's registers are. */
#pragma once

#include "unwind/reader.h"

/* A function's entry (FDE), together with what it shares with others (CIE). */
struct cs_function_entry {
    uintptr_t start, end;
    struct cs_reader shared_program, program;
    uintptr_t code_factor, data_factor, return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

enum cs_saved_kind {
    CS_UNCHANGED,
    CS_UNDEFINED,
    CS_AT_OFFSET, /* offsets are from the canonical frame address (CFA) */
    CS_IS_OFFSET,
    CS_IN_REGISTER,
    CS_AT_EXPRESSION,
    CS_IS_EXPRESSION,
};

struct cs_row {
    uintptr_t cfa_register, cfa_offset, cfa_expression; /* the expression wins unless it is 0 */
    uint8_t kinds[CS_REGISTER_COUNT];
    uintptr_t operands[CS_REGISTER_COUNT];
};

bool cs_find_function_entry(uintptr_t address, struct cs_function_entry *entry);
uintptr_t cs_read_pointer(struct cs_reader *reader, uint8_t encoding);
bool cs_compute_row(const struct cs_function_entry *entry, uintptr_t address, struct cs_row *row);

/* `block` is the address of an expression's length. `*value` starts on its stack. */
bool cs_evaluate(uintptr_t block, const struct cs_registers *registers, uintptr_t *value);
