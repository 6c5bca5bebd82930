#include "unwind/derive.h"

#include "target/modules.h"
#include "unwind/effects.h"
#include "unwind/signal_frame.h"

/* A hook may cause a search, so these bound its time and the stack that it needs. */
enum { MOST_STEPS = 8192, MOST_PATHS = 32, SEEN_BITS = 4096 };

/* A symbolic value: what a register held where the search began, plus an offset. If it is `loaded`,
 * it is the word at that address instead. */
struct value {
    uint8_t origin; /* CS_ROLE_OTHER if it is unknown */
    bool loaded;
    uint32_t offset;
};

static const struct value unknown = {CS_ROLE_OTHER, false, 0};

/* The state along one way through the function. */
struct path {
    uintptr_t pc;
    struct value registers[CS_ROLE_OTHER + 1];
    struct saved {
        struct value at, value;
    } saved[CS_ROLE_OTHER];    /* where the caller's value of each register has been stored */
    struct value highest_call; /* sp at the shallowest call so far */
};

struct search {
    uintptr_t pc; /* of the frame */
    bool interrupted;
    uintptr_t thread_enders[2]; /* exit() and pthread_exit(), in a search of the C library */
    bool from_start;  /* it goes from the start of the function to pc, not from pc to a return */
    bool lost_paths;  /* some path was given up, so finding nothing proves nothing */
    bool ends_thread; /* some path calls one of `thread_enders` */
    struct path waiting[MOST_PATHS]; /* a ring */
    size_t first, count;
    uint8_t seen[SEEN_BITS / 8]; /* jumps and calls, by hash: a collision only loses a path */
};

static bool is_address(struct value value) { return value.origin <= CS_ROLE_FP && !value.loaded; }

static bool equal(struct value a, struct value b) {
    return a.origin == b.origin && a.loaded == b.loaded && a.offset == b.offset;
}

static struct value first_value(enum cs_role role) {
    return (struct value){(uint8_t)role, false, 0};
}

static uintptr_t distance(uint32_t to, uint32_t from) { return (uintptr_t)(int32_t)(to - from); }

static void apply(const struct search *search, struct path *path, const struct cs_effect *effect) {
    struct value sum = path->registers[effect->base];
    struct value *subject = &path->registers[effect->subject];
    struct saved *saved = &path->saved[effect->subject];
    sum.offset += (uint32_t)effect->offset;
    if (effect->kind == CS_STORES) {
        /* What an epilogue has restored is saved again by a function that it jumps to. */
        bool is_callers = subject->loaded ? !search->from_start
                                          : equal(*subject, first_value(effect->subject)) &&
                                                !is_address(saved->at);
        if (is_callers && is_address(sum)) *saved = (struct saved){sum, *subject};
    } else if (!is_address(sum)) {
        *subject = unknown;
    } else if (effect->kind == CS_SETS) {
        *subject = sum;
    } else {
        *subject =
            equal(sum, saved->at) ? saved->value : (struct value){sum.origin, true, sum.offset};
    }
}

static void note_call(struct path *path) {
    struct value sp = path->registers[CS_ROLE_SP], *highest = &path->highest_call;
    if (sp.origin != highest->origin || (int32_t)(sp.offset - highest->offset) > 0) *highest = sp;
    path->registers[CS_ROLE_RA] = unknown;
}

/* A call may never return, and what follows it is then unrelated. So the paths with the fewest
 * calls go first. */
static void postpone(struct search *search, const struct path *path, bool to_the_end) {
    if (search->count == MOST_PATHS) {
        search->lost_paths = true;
        if (to_the_end) return;
        search->count--;
    }
    if (!to_the_end) search->first = (search->first + MOST_PATHS - 1) % MOST_PATHS;
    search->waiting[(search->first + (to_the_end ? search->count : 0)) % MOST_PATHS] = *path;
    search->count++;
}

static bool resume(struct search *search, struct path *path) {
    if (!search->count) return false;
    *path = search->waiting[search->first];
    search->first = (search->first + 1) % MOST_PATHS;
    search->count--;
    return true;
}

static bool is_first_visit(struct search *search, uintptr_t address) {
    size_t bit = address % SEEN_BITS;
    bool seen = search->seen[bit / 8] >> bit % 8 & 1;
    search->seen[bit / 8] |= (uint8_t)(1U << bit % 8);
    return !seen;
}

/* `place` is the register's own first value if it is unchanged, or else the word that holds the
 * caller's value. False if it is neither. */
static bool set_column(struct cs_row *row, size_t column, enum cs_role role, struct value place,
                       struct value cfa) {
    bool unchanged = equal(place, first_value(role));
    row->kinds[column] = unchanged ? CS_UNCHANGED : CS_AT_OFFSET;
    row->operands[column] = unchanged ? 0 : distance(place.offset, cfa.offset);
    return unchanged ||
           (place.loaded && place.origin == cfa.origin && (intptr_t)row->operands[column] < 0);
}

static bool row_at_return(const struct path *path, struct cs_row *row) {
    struct value cfa = path->registers[CS_ROLE_SP], call = path->highest_call;
    /* With no frame at a call, the path has run off the end of its function into the next. */
    bool strayed = call.origin == cfa.origin &&
                   (intptr_t)distance(cfa.offset, call.offset) <= (intptr_t)CS_WORD;
    row->cfa_register = cfa.origin == CS_ROLE_SP ? CS_REGISTER_SP : CS_REGISTER_FP;
    row->cfa_offset = distance(cfa.offset, 0);
    return is_address(cfa) && !strayed &&
           set_column(row, CS_REGISTER_FP, CS_ROLE_FP, path->registers[CS_ROLE_FP], cfa) &&
           set_column(row, CS_REGISTER_RA, CS_ROLE_RA, path->registers[CS_ROLE_RA], cfa);
}

static struct value saved_or_unchanged(const struct path *path, enum cs_role role) {
    struct value place = path->saved[role].at;
    return is_address(place) ? (struct value){place.origin, true, place.offset} : first_value(role);
}

/* The path began at the function's first instruction. */
static bool row_from_start(const struct path *path, struct cs_row *row) {
    struct value cfa = {CS_ROLE_SP, false, CS_CALL_PUSHES * CS_WORD};
    struct value return_place =
        CS_CALL_PUSHES ? (struct value){CS_ROLE_SP, true, 0} : saved_or_unchanged(path, CS_ROLE_RA);
    bool from_sp = is_address(path->registers[CS_ROLE_SP]);
    struct value base = path->registers[from_sp ? CS_ROLE_SP : CS_ROLE_FP];
    row->cfa_register = from_sp ? CS_REGISTER_SP : CS_REGISTER_FP;
    row->cfa_offset = distance(cfa.offset, base.offset);
    return is_address(base) && base.origin == CS_ROLE_SP &&
           set_column(row, CS_REGISTER_FP, CS_ROLE_FP, saved_or_unchanged(path, CS_ROLE_FP), cfa) &&
           set_column(row, CS_REGISTER_RA, CS_ROLE_RA, return_place, cfa);
}

static bool ends_thread(struct search *search, uintptr_t callee) {
    bool ends =
        callee && (callee == search->thread_enders[0] || callee == search->thread_enders[1]);
    search->ends_thread |= ends;
    return ends;
}

/* Returns whether the path goes on from here. */
static bool follow(struct search *search, struct path *path, const struct cs_effects *effects) {
    uintptr_t here = path->pc;
    path->pc = effects->next;
    switch (effects->flow) {
    case CS_FLOW_ON: return true;
    case CS_FLOW_CALL:
        if (ends_thread(search, effects->target)) return false;
        note_call(path);
        if (is_first_visit(search, here)) postpone(search, path, true);
        return false;
    case CS_FLOW_BRANCH:
    case CS_FLOW_JUMP:
        if (!is_first_visit(search, here)) return false;
        if (effects->flow == CS_FLOW_BRANCH) postpone(search, path, false);
        path->pc = effects->target;
        return true;
    case CS_FLOW_UNKNOWN: search->lost_paths = true; return false;
    default: return false;
    }
}

static bool run(struct search *search, uintptr_t start, struct cs_row *row) {
    search->count = 0;
    search->lost_paths = search->ends_thread = false;
    memset(search->seen, 0, sizeof search->seen);
    struct path path = {.pc = start, .highest_call = unknown};
    for (enum cs_role role = 0; role <= CS_ROLE_OTHER; role++)
        path.registers[role] = first_value(role);
    for (enum cs_role role = 0; role < CS_ROLE_OTHER; role++) path.saved[role].at = unknown;
    if (!search->from_start && !search->interrupted) {
        uintptr_t callee;
        if (cs_arch_follows_call(start, &callee) && ends_thread(search, callee)) return false;
        note_call(&path);
    }

    for (int steps = 0; steps < MOST_STEPS; steps++) {
        struct cs_effects effects = cs_arch_effects_at(path.pc);
        bool arrived = search->interrupted ? path.pc == search->pc : effects.next == search->pc;
        if (search->from_start && arrived) return row_from_start(&path, row);
        for (size_t i = 0; i < effects.count; i++) apply(search, &path, &effects.each[i]);
        if (!search->from_start && effects.flow == CS_FLOW_RETURN) {
            if (row_at_return(&path, row)) return true;
            search->lost_paths |= !is_address(path.registers[CS_ROLE_SP]);
        }
        if (!follow(search, &path, &effects) && !resume(search, &path)) return false;
    }
    search->lost_paths = true;
    return false;
}

/* Whether this is the return address of a call in the entry code, which has no caller. */
static bool is_entry_call(uintptr_t entry, uintptr_t return_address) {
    enum { LONGEST = 128 };
    struct cs_effects effects = {.flow = CS_FLOW_ON, .next = entry};
    while (return_address - entry < LONGEST && effects.next < return_address &&
           (effects.flow == CS_FLOW_ON || effects.flow == CS_FLOW_CALL))
        effects = cs_arch_effects_at(effects.next);
    return effects.flow == CS_FLOW_CALL && effects.next == return_address;
}

bool cs_derive_row(uintptr_t pc, bool interrupted, struct cs_row *row) {
    uintptr_t address = pc - !interrupted;
    struct cs_module module;
    if (!cs_module_at(address, &module) || !cs_module_is_code(&module, address)) return false;
    *row = (struct cs_row){.cfa_expression = 0};
    memset(row->kinds, CS_UNDEFINED, sizeof row->kinds);
    row->kinds[CS_REGISTER_SP] = CS_UNCHANGED;
    if (!interrupted && is_entry_call(module.entry_point, pc)) return true;

    struct search search = {.pc = pc, .interrupted = interrupted, .from_start = true};
    if (cs_is_c_library(&module)) {
        search.thread_enders[0] = cs_module_symbol(&module, "exit");
        search.thread_enders[1] = cs_module_symbol(&module, "pthread_exit");
    }
    uintptr_t function = cs_exported_function_at(address);
    if (function && run(&search, function, row)) return true;
    search.from_start = false;
    if (run(&search, pc, row)) return true;

    /* If a private function of the C library never returns and can only end its thread, it is the
     * function that started the thread, and has no caller. */
    row->kinds[CS_REGISTER_RA] = CS_UNDEFINED;
    return !function && search.ends_thread && !search.lost_paths;
}
