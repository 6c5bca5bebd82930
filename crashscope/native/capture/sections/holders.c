#include "capture/sections/holders.h"

#include "capture/format/definitions.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/tracked_stacks.h"
#include "heap/holders/holders.h"

static uint32_t write_frame(const struct cs_holder *holder) {
    enum { BUDGET = 1200 };
    cs_stack_begin();
    cs_stack_add_stored(holder->frame.return_address, holder->unload_count);
    return cs_stack_write(BUDGET);
}

static void write_holder(const struct cs_holder *holder, uint32_t stack, uint64_t live_bytes) {
    uint32_t frame = holder->root == CS_ROOT_STACK ? write_frame(holder) : 0;
    if (holder->root == CS_ROOT_GLOBAL &&
        (cs_module_was_replaced(holder->word, holder->unload_count) ||
         !cs_define_module_at(holder->word)))
        return;
    cs_record("holder");
    cs_field_stack("stack", stack);
    cs_field_size("bytes", holder->bytes);
    cs_field_size("of", holder->site_bytes);
    if (live_bytes < holder->site_bytes / 2) cs_field_decimal("freed", 1);
    if (holder->is_partial) cs_field_decimal("partial", 1);
    cs_field_text("type", holder->type);
    cs_field_text("path", holder->path);
    if (holder->root == CS_ROOT_GLOBAL) cs_field_hex("variable", holder->word);
    if (frame) {
        cs_field_stack("frame", frame);
        cs_field_size("below-cfa", holder->frame.cfa - holder->word);
        cs_field_size("sp-below-cfa", holder->frame.cfa - holder->frame.sp);
        /* The register may hold anything where it is no frame pointer. */
        if (cs_within(holder->frame.fp, holder->frame.sp, holder->frame.cfa))
            cs_field_size("fp-below-cfa", holder->frame.cfa - holder->frame.fp);
    }
    cs_record_end();
}

static uint32_t *written_mark(uint32_t site) { return cs_defined(cs_hash_mix('H', site)); }

void cs_write_holders(uint32_t site, uint32_t stack, uint64_t live_bytes) {
    const struct cs_holder *holders = cs_holders.items;
    for (size_t i = 0; i < cs_holders.count; i++) {
        if (holders[i].site != site) continue;
        write_holder(&holders[i], stack, live_bytes);
        uint32_t *mark = written_mark(site);
        if (mark) *mark = stack;
    }
}

void cs_write_other_holders(void) {
    enum { SITE_SIZE = 2500 };
    const struct cs_holder *holders = cs_holders.items;
    for (size_t i = 0; i < cs_holders.count && cs_records_room() > SITE_SIZE; i++) {
        const uint32_t *mark = *holders[i].type ? written_mark(holders[i].site) : NULL;
        if (mark && !*mark)
            cs_write_holders(holders[i].site, cs_write_site_frames(holders[i].stack),
                             holders[i].site_bytes);
    }
}
