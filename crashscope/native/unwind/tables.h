/* Reading unwind tables: .eh_frame on Linux, and .pdata on Windows, in DWARF's terms for both.
 *
 * A function's table has a row for each stretch of its code. A row says how to find the canonical
 * frame address (CFA), which is the stack pointer before the call, and has a column for each
 * register that says where the caller's value is. All of these functions fail on a damaged
 * table. */
#pragma once

#include "unwind/reader.h"

/* A function's frame description entry (FDE), with the common information entry (CIE) that it
 * shares with other functions. */
struct cs_function_entry {
    uintptr_t start, end;
    struct cs_reader cie_instructions, fde_instructions;
    uintptr_t code_factor, data_factor, return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/* Where the caller's value of a register is: AT an address, or it IS that address itself. */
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

/* False if no table covers the address. */
bool cs_find_function_entry(uintptr_t address, struct cs_function_entry *entry);

/* The encoding is one of DW_EH_PE_*. */
uintptr_t cs_read_pointer(struct cs_reader *reader, uint8_t encoding);

/* The row for an address within the function. */
bool cs_compute_row(const struct cs_function_entry *entry, uintptr_t address, struct cs_row *row);

/* Evaluates the DWARF expression whose length is at `block`. `*value` is pushed on its stack first,
 * and receives the result. */
bool cs_evaluate(uintptr_t block, const struct cs_registers *registers, uintptr_t *value);
