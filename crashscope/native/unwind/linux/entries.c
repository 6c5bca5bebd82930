/* Finding and decoding the .eh_frame entry of a function. */
#include "target/modules.h"
#include "unwind/tables.h"

enum encoding {
    NATIVE = 0x00,
    ULEB = 0x01,
    UNSIGNED_2 = 0x02,
    UNSIGNED_4 = 0x03,
    UNSIGNED_8 = 0x04,
    SLEB = 0x09,
    SIGNED_2 = 0x0a,
    SIGNED_4 = 0x0b,
    SIGNED_8 = 0x0c,
    FORMAT = 0x0f,
    PC_RELATIVE = 0x10,
    DATA_RELATIVE = 0x30,
    BASE = 0x70,
};

static uintptr_t read_format(struct cs_reader *reader, unsigned format) {
    switch (format) {
    case NATIVE: return (uintptr_t)cs_read_unsigned(reader, CS_WORD);
    case ULEB: return cs_read_uleb(reader);
    case SLEB: return cs_read_sleb(reader);
    case UNSIGNED_2:
    case UNSIGNED_4:
    case UNSIGNED_8: return (uintptr_t)cs_read_unsigned(reader, 2U << (format - UNSIGNED_2));
    case SIGNED_2:
    case SIGNED_4:
    case SIGNED_8: return (uintptr_t)cs_read_signed(reader, 2U << (format - SIGNED_2));
    default: reader->failed = true; return 0;
    }
}

uintptr_t cs_read_pointer(struct cs_reader *reader, uint8_t encoding) {
    uintptr_t base = (encoding & BASE) == PC_RELATIVE ? reader->at : 0;
    return base + read_format(reader, encoding & FORMAT);
}

/* The linker's index holds (function, entry) pairs in order of function. */
static uintptr_t search_index(const struct cs_module *module, uintptr_t address) {
    enum { PAIR = 8 };
    uintptr_t index = module->unwind_index;
    struct cs_reader reader = {index, module->end, false};
    uint8_t version = cs_read_byte(&reader), section_encoding = cs_read_byte(&reader);
    uint8_t count_encoding = cs_read_byte(&reader), pair_encoding = cs_read_byte(&reader);
    if (version != 1 || pair_encoding != (DATA_RELATIVE | SIGNED_4)) return 0;
    cs_read_pointer(&reader, section_encoding);
    uintptr_t count = cs_read_pointer(&reader, count_encoding), pairs = reader.at;
    if (reader.failed || count == 0 || count > (module->end - pairs) / PAIR) return 0;

    uintptr_t low = 0, high = count;
    while (high - low > 1) {
        uintptr_t middle = (low + high) / 2;
        if (index + (uintptr_t)(int32_t)cs_peek32(pairs + middle * PAIR) <= address)
            low = middle;
        else
            high = middle;
    }
    return index + (uintptr_t)(int32_t)cs_peek32(pairs + low * PAIR + 4);
}

/* A CIE or an FDE starts with its length. One of more than a megabyte is taken for damage. */
static struct cs_reader open_record(const struct cs_module *module, uintptr_t address) {
    enum { LONGEST = 1 << 20 };
    struct cs_reader reader = {address, module->end, address < module->start};
    uint64_t length = cs_read_unsigned(&reader, 4);
    uintptr_t start = cs_read_skip(&reader, length);
    return (struct cs_reader){start, reader.at, reader.failed || length > LONGEST};
}

static bool read_cie(struct cs_reader reader, struct cs_function_entry *entry, bool *augmented) {
    if (cs_read_unsigned(&reader, 4) != 0) return false;
    uint8_t version = cs_read_byte(&reader);
    uintptr_t letters = reader.at;
    while (cs_read_byte(&reader)) {}
    entry->code_factor = cs_read_uleb(&reader);
    entry->data_factor = cs_read_sleb(&reader);
    entry->return_column = version == 1 ? cs_read_byte(&reader) : cs_read_uleb(&reader);
    entry->pointer_encoding = NATIVE;
    entry->is_signal_frame = false;

    *augmented = cs_peek8(letters) == 'z';
    if (*augmented) {
        uintptr_t start = cs_read_skip(&reader, cs_read_uleb(&reader));
        struct cs_reader data = {start, reader.at, reader.failed};
        for (uint8_t letter; !data.failed && (letter = cs_peek8(++letters));) {
            if (letter == 'R') entry->pointer_encoding = cs_read_byte(&data);
            if (letter == 'P') cs_read_pointer(&data, cs_read_byte(&data));
            if (letter == 'L') cs_read_byte(&data);
            if (letter == 'S') entry->is_signal_frame = true;
        }
    } else if (cs_peek8(letters)) {
        return false;
    }
    entry->cie_instructions = reader;
    return !reader.failed && entry->return_column < CS_REGISTER_COUNT;
}

bool cs_find_function_entry(uintptr_t address, struct cs_function_entry *entry) {
    struct cs_module module;
    if (!cs_module_at(address, &module) || !module.unwind_index) return false;
    struct cs_reader reader = open_record(&module, search_index(&module, address));
    uintptr_t shared = reader.at;
    shared -= (uintptr_t)cs_read_unsigned(&reader, 4);
    bool augmented;
    if (reader.failed || !read_cie(open_record(&module, shared), entry, &augmented)) return false;

    entry->start = cs_read_pointer(&reader, entry->pointer_encoding);
    entry->end = entry->start + read_format(&reader, entry->pointer_encoding & FORMAT);
    if (augmented) cs_read_skip(&reader, cs_read_uleb(&reader));
    entry->fde_instructions = reader;
    return !reader.failed && cs_within(address, entry->start, entry->end);
}
