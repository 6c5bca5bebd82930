/* What ended the program: the signal, the registers, the instruction and the memory around it. */
#include "capture/format/constant_text.h"
#include "capture/format/definitions.h"
#include "capture/format/privacy.h"
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "os/os.h"
#include "target/libc.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "unwind/walk.h"

static void write_signal(const struct cs_fault *fault) {
    cs_record("signal");
    cs_field_text("name", fault->name);
    cs_field_decimal("number", (uint32_t)fault->number);
    cs_field_decimal("code", fault->code);
    if (fault->sent) {
        char name[32] = ""; /* by the time that a core file is read, the ID is another's */
        if (!CS_OUTSIDE) cs_os_process_name(fault->sender, name, sizeof name);
        cs_field_decimal("sender", fault->sender);
        cs_field_text("sender-name", name);
    } else {
        cs_field_word("address", fault->address);
        cs_field_text("access", fault->access);
    }
    cs_record_end();
    if (fault->earlier_signal) {
        CS_TEXT(note, 100);
        CS_TEXT_ADD(&note, "The crash is inside the program's own handler for ",
                    fault->earlier_signal, ".");
        cs_note(note.data);
    }
}

static void write_registers(const struct cs_registers *registers) {
    cs_record("registers");
    cs_field_word(CS_PC_NAME, registers->pc);
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        if (cs_register_names[i] && registers->known >> i & 1)
            cs_field_word(cs_register_names[i], registers->value[i]);
    /* Optimised code places its locals relative to this. */
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    if (cs_walk_step(&walk) && walk.found_by == CS_BY_TABLES)
        cs_field_word("cfa", cs_walk_sp(&walk));
    cs_record_end();
}

static void add_bytes_field(const char *key, uintptr_t start, uintptr_t end) {
    if (start == end || !cs_readable(start)) return;
    struct cs_text *text = cs_field(key);
    for (; start < end && cs_readable(start); start++) cs_text_add_hex(text, cs_peek8(start), 2);
}

/* The longest instruction of any CPU has 15 bytes. The code before it lets a report trace where a
 * bad pointer came from, but is shown only for a module: generated code may have data beside it. */
static void write_instruction(uintptr_t pc) {
    enum { LONGEST = 15, CONTEXT = 96 };
    const struct cs_mapping *mapping = cs_mapping_at(pc);
    struct cs_module module;
    if (!mapping || mapping->access[2] != 'x') return;
    bool is_compiled = cs_module_at(pc, &module) && cs_module_is_code(&module, pc);
    if (!is_compiled &&
        (strcmp(mapping->path, "[stack]") == 0 || strcmp(mapping->path, "[heap]") == 0))
        return;
    cs_record("instruction");
    cs_field_hex("address", pc);
    add_bytes_field("bytes", pc, CS_MIN(pc + LONGEST, mapping->end));
    if (is_compiled) add_bytes_field("before", CS_MAX(pc - CONTEXT, mapping->start), pc);
    cs_record_end();
}

static void write_hang(const struct cs_dump_request *request) {
    cs_record("hang");
    cs_field_decimal("timeout-ms", (int64_t)request->timeout_ms);
    if (request->is_active) cs_field_decimal("active", 1);
    if (request->overdue_thread) cs_field_decimal("deadline-of", request->overdue_thread);
    cs_record_end();
}

static void write_abort_message(void) {
    char message[CS_LONGEST_MESSAGE];
    cs_os_abort_message(message, sizeof message);
    if (cs_ends_with(message, "\n")) message[strlen(message) - 1] = '\0';
    if (!*message) return;
    cs_record("abort");
    cs_field_text("message", cs_constant_text(message, CS_LIBC_MESSAGE));
    cs_record_end();
}

void cs_write_cause(const struct cs_trigger *trigger) {
    const struct cs_fault *fault = trigger->fault;
    if (!fault) {
        if (trigger->request->timeout_ms) write_hang(trigger->request);
        return;
    }
    write_signal(fault);
    if (fault->registers.known) {
        write_registers(&fault->registers);
        write_instruction(fault->registers.pc);
    }
    if (fault->aborted) write_abort_message();
}

/* The name of a file that the program opened is data, unless the program spells it out. Of any
 * other only a short extension is shown. */
static void add_mapping_path(const struct cs_mapping *mapping) {
    enum { LONGEST_EXTENSION = 8 };
    const char *path = mapping->path, *name = cs_file_name(path), *extension = strrchr(name, '.');
    if (name == path || cs_module_at(mapping->start, &(struct cs_module){0})) {
        cs_field_text("path", path); /* a module, or the kernel's own name, such as "[heap]" */
        return;
    }
    CS_TEXT(shown, CS_LONGEST_MESSAGE);
    if (strcmp(cs_constant_text(path, CS_NAME), path) == 0)
        CS_TEXT_ADD(&shown, path);
    else if (strcmp(cs_constant_text(name, CS_NAME), name) == 0)
        CS_TEXT_ADD(&shown, "[...]/", name);
    else if (extension && extension != name && strlen(extension) <= LONGEST_EXTENSION &&
             !extension[1 + strspn(extension + 1, "abcdefghijklmnopqrstuvwxyz")])
        CS_TEXT_ADD(&shown, "[...]", extension);
    else
        CS_TEXT_ADD(&shown, "[...]");
    cs_field_text("path", shown.data);
}

static void write_mapping(const char *role, size_t index) {
    if (index >= cs_mapping_count) return;
    const struct cs_mapping *mapping = &cs_mappings[index];
    uint64_t file_size;
    cs_record("mapping");
    cs_field_text("role", role);
    cs_field_hex("start", mapping->start);
    cs_field_hex("end", mapping->end);
    cs_field_text("access", mapping->access);
    if (mapping->offset) cs_field_hex("offset", mapping->offset);
    add_mapping_path(mapping);
    if (cs_mapping_file_size(mapping, &file_size))
        cs_field_decimal("file-size", (int64_t)file_size);
    cs_record_end();
}

/* Whether the code spells out the address, or the pointer whose field it is. */
static bool is_constant(const struct cs_fault *fault) {
    enum { FIELDS = 4096 };
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
        uintptr_t pointer = fault->registers.value[i];
        if (fault->address - pointer < FIELDS && cs_is_constant_in_code(pointer, 0)) return true;
    }
    return cs_is_constant_in_code(fault->address, 0);
}

static void write_fault_mappings(const struct cs_fault *fault) {
    enum { MOST_TRUNCATED = 3, FIRST_PAGES = 1 << 16 };
    uintptr_t address = fault->address;
    size_t index = cs_mapping_search(address);
    cs_define_module_at(address);
    if (cs_mapping_at(address)) {
        write_mapping("fault", index);
        return;
    }
    /* The neighbours in a partial list may not be the real ones. */
    if (address < FIRST_PAGES || cs_mappings_are_partial) return;
    write_mapping("below", index - 1);
    write_mapping("above", index);
    /* A constant is the lower half of an address only by chance. */
    if (is_constant(fault)) return;
    index = 0;
    for (int count = 0; count < MOST_TRUNCATED && cs_find_truncated(address, &index); count++)
        write_mapping("truncated", index++);
}

void cs_write_mappings(const struct cs_trigger *trigger) {
    const struct cs_fault *fault = trigger->fault;
    if (!cs_mapping_count) cs_note("The system gave no list of mappings or threads.");
    if (cs_mappings_are_partial) cs_note("There was no memory to read all of the mappings.");
    if (!fault || fault->sent || !fault->registers.known) return;
    if (!cs_withheld(fault->address)) write_fault_mappings(fault);
    if (cs_mapping_at(fault->registers.pc))
        write_mapping("code", cs_mapping_search(fault->registers.pc));
    size_t stack = cs_mapping_search(fault->registers.value[CS_REGISTER_SP]);
    while (stack < cs_mapping_count && cs_mappings[stack].access[0] != 'r') stack++;
    write_mapping("stack", stack);
}
