/* Choosing which of the recent records go into a dump, and writing them. */
#include "capture/format/privacy.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/sections.h"
#include "heap/recent/recent.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "target/threads.h"
#include "unwind/rules.h"

/* A dump has the newest records of the dumping thread and of all the others. A crash adds the last
 * records of each suspect block, which is one that the fault address or a register points into.
 * Together they take about a fifth of a dump's room. */
enum {
    OWN_RECORDS = 16,
    OTHERS_RECORDS = 8,
    SUSPECT_BLOCKS = 6,
    RECORDS_A_BLOCK = 4,
    STACK_BUDGET = 3000
};

typedef bool record_test(const struct cs_recent_record *record, uintptr_t key);

/* Copies, newest first, since a running thread overwrites its ring. */
static struct cs_recent_record
    chosen[OWN_RECORDS + OTHERS_RECORDS + SUSPECT_BLOCKS * (RECORDS_A_BLOCK + 1)];
static size_t chosen_count;

/* Fills `found` with the newest records that pass the test, newest first. */
static size_t find_newest(record_test *test, uintptr_t key, struct cs_recent_record *found,
                          size_t most) {
    size_t count = 0;
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        struct cs_recent *recent = cs_recent_of(thread);
        uint64_t total = recent->count;
        for (uint64_t age = 1; age <= CS_MIN(total, (uint64_t)CS_RECENT_RECORDS); age++) {
            const struct cs_recent_record *record =
                &recent->records[(total - age) % CS_RECENT_RECORDS];
            if (!record->operation || !test(record, key)) continue;
            if (count == most && record->time <= found[most - 1].time) break;
            struct cs_recent_record copy = *record;
            atomic_thread_fence(memory_order_acquire);
            if (!copy.operation || !record->operation || record->time != copy.time) continue;
            size_t at = count < most ? count++ : most - 1;
            for (; at && found[at - 1].time < copy.time; at--) found[at] = found[at - 1];
            found[at] = copy;
        }
    }
    return count;
}

static bool is_release(const struct cs_recent_record *record) {
    return cs_operation_releases((enum cs_operation)record->operation);
}

static bool is_by(const struct cs_recent_record *record, uintptr_t thread) {
    return record->thread == thread;
}
static bool is_not_by(const struct cs_recent_record *record, uintptr_t thread) {
    return !is_by(record, thread);
}

static bool is_of_block(const struct cs_recent_record *record, uintptr_t block) {
    return record->address == block ||
           (record->operation == CS_REALLOC && record->old_address == block);
}

static bool covers(const struct cs_recent_record *record, uintptr_t address) {
    return record->address && address - record->address < record->size;
}

/* Just past a block counts too, for an overrun. */
static bool touches(const struct cs_recent_record *record, uintptr_t address) {
    enum { SLACK = 16 };
    return address && (covers(record, address) || covers(record, address - SLACK) ||
                       is_of_block(record, address));
}

/* glibc stores in a freed block the pointer to the next free one, XORed with the block's own
 * address shifted down by 12 bits (safe-linking). That is the word that a program reads from the
 * block if it uses it after freeing it. */
static bool is_link_in(const struct cs_recent_record *record, uintptr_t word) {
    enum { PAGE_BITS = 12, FIELDS = 4096 };
    uintptr_t page = record->address >> PAGE_BITS;
    return is_release(record) && page &&
           (word - page + FIELDS < 2 * FIELDS || cs_mapping_at(word ^ page));
}

/* Whether the record shows the word to be an address, and so no secret. An address that the
 * allocator returned is certainly one, but a program may pass any of its data to free() or
 * realloc(). */
static bool vouches_for(const struct cs_recent_record *record, uintptr_t word) {
    bool is_allocators = !is_release(record) && record->operation != CS_REALLOC;
    return (touches(record, word) || is_link_in(record, word)) &&
           (is_allocators || cs_could_be_block(record->address));
}

bool cs_heap_remembers(uintptr_t address) {
    struct cs_recent_record found;
    return find_newest(vouches_for, address, &found, 1);
}

static void choose(const struct cs_recent_record *record) {
    size_t at = 0;
    while (at < chosen_count && chosen[at].time > record->time) at++;
    bool is_new = at == chosen_count || chosen[at].time != record->time ||
                  chosen[at].thread != record->thread;
    if (!is_new || chosen_count == CS_COUNT(chosen)) return;
    memmove(&chosen[at + 1], &chosen[at], (chosen_count++ - at) * sizeof *chosen);
    chosen[at] = *record;
}

static void choose_newest(record_test *test, uintptr_t key, size_t most) {
    struct cs_recent_record found[OWN_RECORDS];
    size_t count = find_newest(test, key, found, most);
    for (size_t i = 0; i < count; i++) choose(&found[i]);
}

/* Chooses the records of the block that the pointer leads to. False if it leads to none. */
static bool choose_history(uintptr_t pointer) {
    struct cs_recent_record newest;
    if (!find_newest(touches, pointer, &newest, 1)) return false;
    choose(&newest);
    choose_newest(is_of_block, is_of_block(&newest, pointer) ? pointer : newest.address,
                  RECORDS_A_BLOCK);
    /* The pointer may be inside an older block, such as one that it was wrongly freed from. */
    choose_newest(covers, pointer, 1);
    return true;
}

static uint32_t own_thread_id(void) {
    struct cs_thread_view view;
    cs_os_view_this_thread(&view);
    return view.id;
}

static void choose_suspects(const struct cs_fault *fault) {
    struct cs_recent_record last;
    int blocks = choose_history(fault->address);
    /* If the allocator aborts, it is over what it was last given. */
    if (find_newest(is_by, own_thread_id(), &last, 1)) blocks += choose_history(last.address);
    for (size_t i = 0; i < CS_REGISTER_COUNT && blocks < SUSPECT_BLOCKS && !fault->sent; i++)
        blocks += choose_history(fault->registers.value[i]);
}

/* glibc writes a random key over the second word of a small freed block. The dump withholds that
 * key, and so must say itself which registers hold it, perhaps with a field's offset added. */
static void add_registers_with_key(uintptr_t block, const struct cs_fault *fault) {
    enum { FIELDS = 256 };
    uintptr_t word = cs_peek(block + CS_WORD);
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        if (fault->registers.value[i] - word + FIELDS < 2 * FIELDS && cs_withheld(word))
            CS_TEXT_ADD(cs_field_item("key-in"), cs_register_names[i]);
}

static void write_record(const struct cs_recent_record *record, const struct cs_fault *fault) {
    cs_stack_begin();
    size_t depth = CS_MIN((size_t)record->depth, (size_t)CS_SHORT_STACK);
    for (size_t i = 0; i < depth; i++) cs_stack_add_stored(record->frames[i], record->unload_count);
    union cs_rule outermost = cs_rule_for(record->frames[CS_MAX(depth, (size_t)1) - 1]);
    if (outermost.kind == CS_RULE_ROOT) cs_stack_reached_root();
    cs_stack_add_location(record->location);
    uint32_t stack = cs_stack_write(STACK_BUDGET);
    if (!stack) return;
    cs_record("allocation");
    cs_field_text("operation", cs_operation_name((enum cs_operation)record->operation));
    cs_field_word("address", record->address);
    if (!is_release(record) && !record->address)
        cs_field_refused_size("size", record->size);
    else if (!is_release(record) || record->operation == CS_MUNMAP)
        cs_field_size("size", record->size);
    if (record->operation == CS_REALLOC) cs_field_word("old", record->old_address);
    if (fault && is_release(record)) add_registers_with_key(record->address, fault);
    cs_field_decimal("thread", record->thread);
    cs_field_decimal("stack", stack);
    cs_record_end();
}

void cs_write_allocations(const struct cs_trigger *trigger) {
    chosen_count = 0;
    if (trigger->fault) choose_suspects(trigger->fault);
    choose_newest(is_by, own_thread_id(), OWN_RECORDS);
    choose_newest(is_not_by, own_thread_id(), OTHERS_RECORDS);
    for (size_t i = 0; i < chosen_count; i++) write_record(&chosen[i], trigger->fault);
}
