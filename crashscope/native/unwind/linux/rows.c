/* Running an entry's call frame instructions up to an address. */
#include "unwind/tables.h"

enum instruction {
    NOP,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE = 0x2d,
    ARGS_SIZE,
    NEGATIVE_OFFSET_EXTENDED,
    /* These three carry an operand in their low six bits. */
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

struct machine {
    const struct cs_function_entry *entry;
    struct cs_reader code;
    uintptr_t location;
    struct cs_row *row, initial, remembered[4];
    size_t depth;
};

/* Columns beyond ours are vector registers, which no walk needs. */
static void set_place(struct cs_row *row, uintptr_t column, unsigned kind, uintptr_t operand) {
    if (column >= CS_REGISTER_COUNT) return;
    row->kinds[column] = (uint8_t)kind;
    row->operands[column] = operand;
}

static uintptr_t skip_block(struct cs_reader *code) {
    uintptr_t block = code->at;
    cs_read_skip(code, cs_read_uleb(code));
    return block;
}

static void run_column_instruction(struct machine *machine, unsigned code, uintptr_t column) {
    struct cs_reader *reader = &machine->code;
    struct cs_row *row = machine->row;
    uintptr_t factor = machine->entry->data_factor;
    switch (code) {
    case OFFSET:
    case OFFSET_EXTENDED:
        set_place(row, column, CS_AT_OFFSET, cs_read_uleb(reader) * factor);
        break;
    case OFFSET_EXTENDED_SF:
        set_place(row, column, CS_AT_OFFSET, cs_read_sleb(reader) * factor);
        break;
    case NEGATIVE_OFFSET_EXTENDED:
        set_place(row, column, CS_AT_OFFSET, 0 - cs_read_uleb(reader) * factor);
        break;
    case VAL_OFFSET: set_place(row, column, CS_IS_OFFSET, cs_read_uleb(reader) * factor); break;
    case VAL_OFFSET_SF: set_place(row, column, CS_IS_OFFSET, cs_read_sleb(reader) * factor); break;
    case UNDEFINED: set_place(row, column, CS_UNDEFINED, 0); break;
    case SAME_VALUE: set_place(row, column, CS_UNCHANGED, 0); break;
    case REGISTER: set_place(row, column, CS_IN_REGISTER, cs_read_uleb(reader)); break;
    case EXPRESSION: set_place(row, column, CS_AT_EXPRESSION, skip_block(reader)); break;
    case VAL_EXPRESSION: set_place(row, column, CS_IS_EXPRESSION, skip_block(reader)); break;
    case RESTORE:
    case RESTORE_EXTENDED:
        if (column < CS_REGISTER_COUNT)
            set_place(row, column, machine->initial.kinds[column],
                      machine->initial.operands[column]);
        break;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
        row->cfa_register = column;
        row->cfa_expression = 0;
        if (code == DEF_CFA) row->cfa_offset = cs_read_uleb(reader);
        if (code == DEF_CFA_SF) row->cfa_offset = cs_read_sleb(reader) * factor;
        break;
    default: reader->failed = true;
    }
}

static void run_instruction(struct machine *machine) {
    const struct cs_function_entry *entry = machine->entry;
    struct cs_reader *reader = &machine->code;
    struct cs_row *row = machine->row;
    unsigned byte = cs_read_byte(reader), code = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (code) {
    case NOP:
    case NEGATE_RA_STATE: break;
    case ARGS_SIZE: cs_read_uleb(reader); break;
    case SET_LOC: machine->location = cs_read_pointer(reader, entry->pointer_encoding); break;
    case ADVANCE_LOC: machine->location += (byte & 0x3f) * entry->code_factor; break;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        machine->location +=
            (uintptr_t)cs_read_unsigned(reader, 1U << (code - ADVANCE_LOC1)) * entry->code_factor;
        break;
    case DEF_CFA_OFFSET: row->cfa_offset = cs_read_uleb(reader); break;
    case DEF_CFA_OFFSET_SF: row->cfa_offset = cs_read_sleb(reader) * entry->data_factor; break;
    case DEF_CFA_EXPRESSION: row->cfa_expression = skip_block(reader); break;
    case REMEMBER_STATE:
        if (machine->depth == CS_COUNT(machine->remembered))
            reader->failed = true;
        else
            machine->remembered[machine->depth++] = *row;
        break;
    case RESTORE_STATE:
        if (machine->depth == 0)
            reader->failed = true;
        else
            *row = machine->remembered[--machine->depth];
        break;
    case OFFSET:
    case RESTORE: run_column_instruction(machine, code, byte & 0x3f); break;
    default: run_column_instruction(machine, code, cs_read_uleb(reader));
    }
}

static bool run_program(struct machine *machine, struct cs_reader program, uintptr_t address) {
    machine->code = program;
    machine->initial = *machine->row;
    while (cs_reader_has_more(&machine->code) && machine->location <= address)
        run_instruction(machine);
    return !machine->code.failed;
}

bool cs_compute_row(const struct cs_function_entry *entry, uintptr_t address, struct cs_row *row) {
    struct machine machine;
    machine.entry = entry;
    machine.location = entry->start;
    machine.row = row;
    machine.depth = 0;
    *row = (struct cs_row){.cfa_register = CS_REGISTER_COUNT};
    return run_program(&machine, entry->cie_instructions, address) &&
           run_program(&machine, entry->fde_instructions, address) &&
           (row->cfa_expression || row->cfa_register < CS_REGISTER_COUNT);
}
