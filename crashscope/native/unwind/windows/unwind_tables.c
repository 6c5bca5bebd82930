/* unwind/tables.h from .pdata. Its codes say what each instruction of a prologue did to the stack;
 * epilogues are not described, but have so strict a form that they can be read. An entry's
 * `fde_instructions` starts at its unwind information, and `cie_instructions` at its image. */
#include "target/memory.h"
#include "target/windows/images.h"
#include "unwind/signal_frame.h"
#include "unwind/tables.h"

enum operation {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    EPILOGUE,
    SAVE_XMM = 8,
    SAVE_XMM_FAR,
    MACHINE_FRAME,
};

enum { CHAINED = 4 << 3, LONGEST_CHAIN = 32, PROBE_SIZE = 50 };

/* From the CPU's numbers for registers to DWARF's. */
static const uint8_t columns[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

static bool is_ntdll_function(uintptr_t start, const char *name, _Atomic uintptr_t *known) {
    if (!*known) *known = cs_export("ntdll.dll", name);
    return start == *known;
}

static uintptr_t search(const struct cs_module *module, uintptr_t address) {
    struct cs_span table = cs_image_directory(module, IMAGE_DIRECTORY_ENTRY_EXCEPTION);
    for (size_t low = 0, high = (table.end - table.start) / sizeof(RUNTIME_FUNCTION); low < high;) {
        size_t middle = (low + high) / 2;
        uintptr_t entry = table.start + middle * sizeof(RUNTIME_FUNCTION);
        if (address < module->start + cs_peek32(entry))
            high = middle;
        else if (address >= module->start + cs_peek32(entry + 4))
            low = middle + 1;
        else
            return entry;
    }
    return 0;
}

/* libgcc's stack probe, where overflows often fault, has no entry although it pushes two words. */
static uintptr_t stack_probe_at(const struct cs_module *module, uintptr_t address) {
    static const uint64_t first_bytes = 0x000010003d485051;
    for (uintptr_t start = address; address - start < PROBE_SIZE && start > module->start; start--)
        if (cs_peek(start) == first_bytes) return start;
    return 0;
}

bool cs_find_function_entry(uintptr_t address, struct cs_function_entry *entry) {
    static _Atomic uintptr_t dispatcher;
    struct cs_module module;
    if (!cs_module_at(address, &module)) return false;
    *entry = (struct cs_function_entry){.return_column = CS_REGISTER_RA};
    uintptr_t found = search(&module, address);
    if (!found) {
        entry->start = stack_probe_at(&module, address);
        entry->end = entry->start + PROBE_SIZE;
        return address - entry->start - 2 < PROBE_SIZE - 4; /* between the pushes and the pops */
    }
    entry->start = module.start + cs_peek32(found);
    entry->end = module.start + cs_peek32(found + 4);
    uint32_t information = cs_peek32(found + 8);
    if (information & 1) information = cs_peek32(module.start + information - 1 + 8);
    entry->fde_instructions.at = module.start + information;
    entry->cie_instructions.at = module.start;
    entry->is_signal_frame =
        is_ntdll_function(entry->start, "KiUserExceptionDispatcher", &dispatcher);
    return true;
}

/* Until the row is finished, positions are counted upwards from the stack pointer. */
struct undoing {
    struct cs_row *row;
    uintptr_t position;
    uintptr_t frame_position; /* of the address in the row's CFA register */
    uint32_t from_base;       /* columns whose operand still lacks the frame's base */
    bool has_machine_frame;
};

static void save(struct undoing *undoing, size_t column, uintptr_t position) {
    undoing->row->kinds[column] = CS_AT_OFFSET;
    undoing->row->operands[column] = position;
}

static void pop(struct undoing *undoing, size_t column) {
    save(undoing, column, undoing->position);
    undoing->position += CS_WORD;
}

static size_t slots_of(enum operation operation, unsigned detail) {
    if (operation == ALLOCATE_LARGE) return 2 + detail;
    if (operation == SAVE_FAR || operation == SAVE_XMM_FAR) return 3;
    return operation == SAVE || operation == SAVE_XMM ? 2 : 1;
}

/* Undoes the instructions that end within the first `done` bytes of one prologue. */
static void undo_prologue(struct undoing *undoing, uintptr_t information, uintptr_t done) {
    uintptr_t base = undoing->position, end = information + 4 + 2 * cs_peek8(information + 2);
    unsigned frame = cs_peek8(information + 3);
    for (uintptr_t code = information + 4; code < end;) {
        unsigned operation = cs_peek8(code + 1) & 15, detail = cs_peek8(code + 1) >> 4;
        size_t slots = slots_of(operation, detail);
        uintptr_t operand = slots == 3 ? cs_peek32(code + 2) : (cs_peek32(code) >> 16) * CS_WORD;
        switch (cs_peek8(code) <= done ? operation : EPILOGUE) {
        case PUSH: pop(undoing, columns[detail]); break;
        case ALLOCATE_LARGE: undoing->position += operand; break;
        case ALLOCATE_SMALL: undoing->position += (detail + 1) * CS_WORD; break;
        case SET_FRAME:
            base = undoing->position;
            undoing->row->cfa_register = columns[frame & 15];
            undoing->frame_position = base + (frame & 0xf0);
            break;
        case SAVE:
        case SAVE_FAR:
            save(undoing, columns[detail], operand);
            undoing->from_base |= 1U << columns[detail];
            break;
        case MACHINE_FRAME:
            undoing->position += detail * CS_WORD; /* an error code */
            undoing->has_machine_frame = true;
            break;
        }
        code += 2 * slots;
    }
    for (size_t column = 0; column < CS_REGISTER_COUNT; column++)
        if (undoing->from_base >> column & 1) undoing->row->operands[column] += base;
    undoing->from_base = 0;
}

static uintptr_t next_in_chain(const struct cs_function_entry *entry, uintptr_t information) {
    if (!(cs_peek8(information) & CHAINED)) return 0;
    uintptr_t parent = information + 4 + 2 * ((cs_peek8(information + 2) + 1U) & ~1U);
    return entry->cie_instructions.at + cs_peek32(parent + 8);
}

/* A return, or a jump that can only be a tail call. */
static bool leaves(const struct cs_function_entry *entry, uintptr_t at, bool popped) {
    uint32_t code = cs_peek32(at);
    uint8_t first = code & 255;
    if (first == 0xc3 || (code & 0xffff) == 0xc3f3 || (code & 0xffff) == 0x25ff ||
        (code & 0x38fff8) == 0x20ff48)
        return true;
    if (first != 0xe9 && first != 0xeb) return false;
    /* A jump to a part of the function that was moved away finds a frame there. */
    uintptr_t target = first == 0xeb ? at + 2 + (uintptr_t)(int8_t)(code >> 8)
                                     : at + 5 + (uintptr_t)(int32_t)cs_peek32(at + 1);
    struct cs_function_entry other;
    if (popped || cs_within(target, entry->start + 1, entry->end)) return popped;
    if (!cs_find_function_entry(target, &other)) return true;
    uintptr_t information = other.fde_instructions.at;
    return target == other.start && information && !(cs_peek8(information) & CHAINED) &&
           (cs_peek8(information + 1) || !cs_peek8(information + 2));
}

/* An epilogue's first instruction still has the whole frame, so only its pops and its end count. */
static bool undo_epilogue(struct undoing *undoing, const struct cs_function_entry *entry,
                          uintptr_t address) {
    /* A return address is looked up one byte back, which is no instruction. */
    if (cs_arch_follows_call(address + 1, &(uintptr_t){0})) return false;
    for (uintptr_t at = address; at < entry->end;) {
        bool extended = cs_peek8(at) == 0x41;
        uint8_t code = cs_peek8(at + extended);
        if ((code & 0xf8) != 0x58) return leaves(entry, at, at != address);
        pop(undoing, columns[8 * extended + (code & 7)]);
        at += 1U + extended;
    }
    return false;
}

static struct undoing start_row(struct cs_row *row) {
    *row = (struct cs_row){.cfa_register = CS_REGISTER_SP};
    return (struct undoing){.row = row};
}

bool cs_compute_row(const struct cs_function_entry *entry, uintptr_t address, struct cs_row *row) {
    static _Atomic uintptr_t root;
    struct undoing undoing = start_row(row);
    uintptr_t information = entry->fde_instructions.at, done = address - entry->start;
    if (!information) {
        undoing.position = 2 * CS_WORD;
    } else if (done < cs_peek8(information + 1) || !undo_epilogue(&undoing, entry, address)) {
        undoing = start_row(row);
        for (int links = 0; information; information = next_in_chain(entry, information)) {
            unsigned version = cs_peek8(information) & 7;
            if (links == LONGEST_CHAIN || version < 1 || version > 2) return false;
            undo_prologue(&undoing, information, links++ ? UINTPTR_MAX : done);
        }
    }
    if (undoing.has_machine_frame) save(&undoing, CS_REGISTER_SP, undoing.position + 3 * CS_WORD);
    pop(&undoing, CS_REGISTER_RA);
    row->cfa_offset = undoing.position - undoing.frame_position;
    for (size_t column = 0; column < CS_REGISTER_COUNT; column++)
        row->operands[column] -= undoing.position;
    if (is_ntdll_function(entry->start, "RtlUserThreadStart", &root))
        row->kinds[CS_REGISTER_RA] = CS_UNDEFINED;
    return true;
}

/* These rows hold no expressions. */
bool cs_evaluate(uintptr_t block, const struct cs_registers *registers, uintptr_t *value) {
    (void)block;
    (void)registers;
    (void)value;
    return false;
}

/* The tables describe the dispatcher of exceptions, the start of a thread and the C runtime. */
uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    (void)pc;
    return 0;
}

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    cs_context_read((const CONTEXT *)saved, registers);
}

uintptr_t cs_exported_function_at(uintptr_t address) {
    (void)address;
    return 0;
}

bool cs_is_c_library(const struct cs_module *module) {
    (void)module;
    return false;
}
