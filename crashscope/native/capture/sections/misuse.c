/* The `misuse` and `suppression` records of a dump. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "capture/sections/tracked_stacks.h"
#include "heap/check/alignment.h"
#include "heap/check/faults.h"
#include "heap/model/features.h"
#include "target/memory.h"
#include "target/modules.h"

static const char *const kind_names[] = {
    [CS_DOUBLE_FREE] = "double-free",
    [CS_INVALID_FREE] = "invalid-free",
    [CS_MISMATCHED_FREE] = "mismatched-free",
    [CS_OVERFLOW] = "overflow",
    [CS_UNDERFLOW] = "underflow",
    [CS_USE_AFTER_FREE] = "use-after-free",
    [CS_UNINITIALISED] = "uninitialised",
    [CS_OVERLAP] = "overlap",
    [CS_ABSURD_SIZE] = "absurd-size",
};

static const char *const family_names[] = {[CS_FAMILY_MALLOC] = "malloc",
                                           [CS_FAMILY_NEW] = "new",
                                           [CS_FAMILY_NEW_ARRAY] = "new[]",
                                           [CS_FAMILY_PYTHON] = "python"};

static void write_misuse(const struct cs_misuse *misuse, uint64_t count, uint64_t bytes) {
    const struct cs_block *block = &misuse->block;
    uint32_t misused = cs_write_tracked_stack(misuse->misused);
    uint32_t allocated = cs_write_tracked_stack(block->allocated);
    uint32_t freed = block->state > CS_BLOCK_LIVE ? cs_write_tracked_stack(block->freed) : 0;
    cs_record("misuse");
    cs_field_text("kind", kind_names[misuse->kind]);
    cs_field_size("count", count);
    cs_field_size("bytes", bytes);
    if (block->state) {
        cs_field_size("size", block->size);
        cs_field_decimal("offset", (intptr_t)(misuse->address - block->start));
        cs_field_text("family", family_names[block->family]);
    }
    if (misuse->kind <= CS_MISMATCHED_FREE || (!block->state && misuse->kind == CS_USE_AFTER_FREE))
        cs_field_text("released-by", family_names[misuse->released_by]);
    if (misuse->access) cs_field_text("access", misuse->access);
    cs_field_text("function", misuse->function);
    if (misuse->given_size) cs_field_size("given-size", misuse->given_size);
    if (misuse->fatal) cs_field_decimal("fatal", 1);
    if (misuse->by_fault) cs_field_decimal("fault", 1);
    cs_field_stack("misused", misused);
    cs_field_stack("allocated", allocated);
    cs_field_stack("freed", freed);
    cs_record_end();
}

static void write_noted(bool fatal) {
    const struct cs_misuse_record *record;
    for (size_t i = 0; (record = cs_misuse_at(i)); i++)
        if (record->count && record->misuse.fatal == fatal)
            write_misuse(&record->misuse, record->count, record->bytes);
}

static bool has_fatal(void) {
    const struct cs_misuse_record *record;
    for (size_t i = 0; (record = cs_misuse_at(i)); i++)
        if (record->count && record->misuse.fatal) return true;
    return false;
}

static bool is_constant(uintptr_t address) {
    struct cs_module module;
    uintptr_t start, end;
    if (!cs_module_at(address, &module)) return false;
    for (size_t i = 0; i < module.header_count; i++)
        if (cs_module_constants(&module, i, &start, &end) && cs_within(address, start, end))
            return true;
    return false;
}

/* Text that the program has put together could be its data. */
static void write_suppressions(uintptr_t text) {
    char line[512];
    if (!is_constant(text)) return;
    for (; cs_peek8(text); text += cs_peek8(text) == '\n') {
        cs_peek_string(line, text, sizeof line);
        line[strcspn(line, "\n")] = 0;
        text += strlen(line);
        if (!*line || *line == '#') continue;
        cs_record("suppression");
        cs_field_text("line", line);
        cs_record_end();
    }
}

void cs_write_misuse(const struct cs_trigger *trigger) {
    struct cs_misuse misuse;
    bool explained = trigger->fault && cs_explain_fault(trigger->fault, &misuse);
    if (explained) write_misuse(&misuse, 1, misuse.block.size);
    write_noted(true);
    bool is_unexplained_crash = trigger->fault && !explained && !has_fatal();
    if (is_unexplained_crash) cs_note_damaged_blocks();
    write_noted(false);
    if (!trigger->fault) write_suppressions((uintptr_t)cs_heap.suppressions);
    if (is_unexplained_crash && cs_alignment_was_lowered())
        cs_note("`strict` aligns a block only as its size requires. If the program does not crash "
                "with `--align 16`, it relies on more, as for a tag in a pointer's low bits.");
}
