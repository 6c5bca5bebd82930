#include "capture/format/stacks.h"

#include "capture/format/definitions.h"
#include "capture/format/folding.h"
#include "capture/format/output.h"
#include "capture/format/privacy.h"
#include "capture/format/records.h"
#include "target/unloaded.h"

/* The costs are estimates in characters, by which room is kept for the lines of frames while the
 * modules and functions that they refer to are written. */
enum { ENTRIES_A_LINE = 10, ENTRY_COST = 20, LINE_COST = 60, LARGEST_DEFINITION = 500 };

static struct cs_folded stack;
static const char *stack_end;
static uintptr_t last_stored;
static uint32_t stack_count;

void cs_stacks_start(void) { stack_count = 0; }

void cs_stack_begin(void) {
    cs_fold_start(&stack);
    stack_end = "limit";
    last_stored = 0;
}

void cs_stack_reached_root(void) { stack_end = "root"; }

static void add(unsigned kind, uintptr_t value, uint32_t number) {
    cs_fold_add(&stack, (struct cs_entry){value, number, kind});
}

/* The frames of our own hooks would only distract, and are left out unless the thread was stopped
 * in one. */
static void add_native(uintptr_t address, enum cs_found_by found_by) {
    if (cs_is_interrupted(found_by) || !cs_is_own_code(address)) add(found_by, address, 0);
}

void cs_stack_add_stored(uintptr_t return_address, uint32_t unload_count) {
    enum cs_found_by found_by = cs_step_method(last_stored);
    bool replaced = cs_module_was_replaced(return_address, unload_count);
    /* The tables of an unloaded module no longer say how its caller was found. */
    last_stored = cs_unloaded_since(return_address, unload_count) ? 0 : return_address;
    if (replaced)
        add(CS_ENTRY_OMITTED, 1, 0);
    else
        add_native(return_address - (found_by == CS_BY_SIGNAL), found_by);
}

void cs_stack_add_location(cs_location location) {
    struct cs_python_names names;
    uint32_t line;
    if (cs_location_describe(location, &names, &line)) add(CS_ENTRY_LOCATION, location, line);
}

void cs_stack_add_code(uintptr_t code, uint32_t line) { add(CS_ENTRY_CODE, code, line); }

/* The frames of an interpreter that called into this one are the next ones up the native stack. */
static bool step_to_calling_interpreter(struct cs_python_walk *python, uint32_t thread_id) {
    struct cs_python_walk nearest = {.anchor = UINTPTR_MAX};
    size_t index = 0;
    for (uintptr_t state; (state = cs_python_next_state_of(thread_id, &index));) {
        struct cs_python_walk other = cs_python_walk_from(state);
        if (state != python->state && cs_python_walk_step(&other) &&
            other.anchor > python->anchor && other.anchor < nearest.anchor)
            nearest = other;
    }
    *python = nearest;
    return nearest.state;
}

static bool add_python_and_step(struct cs_python_walk *python, uint32_t thread_id) {
    if (cs_python_frame_is_real(&python->frame))
        add(CS_ENTRY_CODE, python->frame.code, cs_python_frame_line(&python->frame));
    return cs_python_walk_step(python) || step_to_calling_interpreter(python, thread_id);
}

void cs_stack_add_walk(struct cs_walk *walk, uint32_t thread_id) {
    struct cs_python_walk python = cs_python_walk_from(cs_python_thread_state(thread_id));
    bool more_python = cs_python_walk_step(&python), more_native = walk;
    while (more_native) {
        uintptr_t pc = walk->registers.pc, sp = cs_walk_sp(walk);
        enum cs_found_by found_by = walk->found_by;
        more_native = cs_walk_step(walk);
        /* A signal frame may lead to another stack, and so span anything. */
        bool is_frame = more_native && walk->found_by != CS_BY_SIGNAL && sp < cs_walk_sp(walk);
        while (more_python && is_frame && cs_within(python.anchor, sp, cs_walk_sp(walk)))
            more_python = add_python_and_step(&python, thread_id);
        add_native(pc, found_by);
    }
    while (more_python) more_python = add_python_and_step(&python, thread_id);
    stack_end = walk && walk->at_root ? "root" : "lost";
}

/* Writes what the entry refers to. A Python frame's value becomes its function's ID, and a native
 * frame's number whether it is in a module. False if the dump has no room. */
static bool define(struct cs_entry *entry) {
    struct cs_python_names names = {.file = ""};
    uint32_t line;
    switch (entry->kind) {
    case CS_ENTRY_REPEAT:
    case CS_ENTRY_OMITTED: return true;
    case CS_ENTRY_LOCATION: cs_location_describe((cs_location)entry->value, &names, &line); break;
    case CS_ENTRY_CODE:
        if (cs_python_is_code(entry->value)) cs_python_code_names(entry->value, &names);
        break;
    default: {
        uintptr_t address = entry->value - !cs_is_interrupted(entry->kind);
        entry->number = cs_define_module_at(address);
        if (!entry->number) cs_define_generated_at(address);
        return true;
    }
    }
    entry->kind = CS_ENTRY_CODE;
    entry->value = cs_define_python_function(&names);
    return entry->value;
}

/* Keeps as many frames as the budget allows. It works inwards from both ends, because the innermost
 * frames say what failed and the outermost what the program was doing. It takes two of the former
 * for each of the latter. */
static void define_within(size_t budget) {
    size_t start = cs_output_size(), head = 0, tail = 0;
    while (head + tail < stack.count) {
        size_t lines = (head + tail) * ENTRY_COST + (size_t)2 * LINE_COST + LARGEST_DEFINITION;
        if (lines > cs_records_room() || (head && cs_output_size() - start + lines > budget)) break;
        bool inner = head <= 2 * tail + 2;
        if (!define(&stack.entries[inner ? head : stack.count - 1 - tail])) break;
        ++*(inner ? &head : &tail);
    }
    cs_fold_keep_ends(&stack, head, tail);
}

static void add_entry_text(struct cs_text *text, struct cs_entry entry) {
    cs_text_add_char(text, (char)entry.kind);
    cs_text_add_char(text, ':');
    if (entry.kind == CS_ENTRY_OMITTED) {
        cs_text_add_decimal(text, (int64_t)entry.value);
    } else if (entry.kind == CS_ENTRY_CODE || entry.kind == CS_ENTRY_REPEAT) {
        bool is_code = entry.kind == CS_ENTRY_CODE;
        cs_text_add_decimal(text, (int64_t)(is_code ? entry.value : entry.number));
        cs_text_add_char(text, '.');
        cs_text_add_decimal(text, (int64_t)(is_code ? entry.number : entry.value));
    } else {
        const char *withheld = entry.number ? NULL : cs_withheld(entry.value);
        if (withheld)
            CS_TEXT_ADD(text, withheld);
        else
            cs_text_add_hex(text, entry.value, 1);
    }
}

static bool write_frames(uint32_t id) {
    size_t at = 0;
    do {
        cs_record("frames");
        cs_field_decimal("stack", id);
        cs_field_decimal("at", (int64_t)at);
        for (size_t i = 0; i < ENTRIES_A_LINE && at < stack.count; i++)
            add_entry_text(cs_field_item("list"), stack.entries[at++]);
        if (at == stack.count) cs_field_text("end", stack_end);
        if (!cs_record_end()) return false;
    } while (at < stack.count);
    return true;
}

uint32_t cs_stack_write(size_t budget) {
    cs_fold_finish(&stack);
    uint64_t hash =
        cs_hash_bytes((uintptr_t)stack_end, stack.entries, stack.count * sizeof *stack.entries);
    uint32_t *slot = cs_defined(hash);
    if (slot && *slot) return *slot;
    define_within(budget);
    if (!write_frames(++stack_count)) return 0;
    if (slot) *slot = stack_count;
    return stack_count;
}
