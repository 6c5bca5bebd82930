#include "heap/holders/references.h"

#include "cpython/code.h"
#include "heap/holders/block_map.h"
#include "heap/model/python_objects.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

static const struct {
    const char *type_name;
    enum cs_shape shape;
} known_types[] = {
    {"bytes", CS_SHAPE_LEAF},
    {"float", CS_SHAPE_LEAF},
    {"code", CS_SHAPE_LEAF},
    {"weakref", CS_SHAPE_LEAF}, /* these three have their old names in 3.10 */
    {"weakproxy", CS_SHAPE_LEAF},
    {"weakcallableproxy", CS_SHAPE_LEAF},
    {"weakref.ReferenceType", CS_SHAPE_LEAF},
    {"weakref.ProxyType", CS_SHAPE_LEAF},
    {"weakref.CallableProxyType", CS_SHAPE_LEAF},
    {"collections.deque", CS_SHAPE_DEQUE},
    {"function", CS_SHAPE_FUNCTION},
    {"functools._lru_cache_wrapper", CS_SHAPE_CACHE},
    {"generator", CS_SHAPE_GENERATOR},
    {"coroutine", CS_SHAPE_GENERATOR},
    {"async_generator", CS_SHAPE_GENERATOR},
    {"frame", CS_SHAPE_FRAME},
};

static enum cs_shape shape_of(uintptr_t object) {
    static const enum cs_shape of_kind[] = {
        [CS_PYTHON_INT] = CS_SHAPE_INT,       [CS_PYTHON_TUPLE] = CS_SHAPE_SEQUENCE,
        [CS_PYTHON_LIST] = CS_SHAPE_SEQUENCE, [CS_PYTHON_DICT] = CS_SHAPE_DICT,
        [CS_PYTHON_SET] = CS_SHAPE_SET,       [CS_PYTHON_CLASS] = CS_SHAPE_CLASS,
        [CS_PYTHON_OTHER] = CS_SHAPE_PLAIN};
    enum cs_python_kind kind = cs_python_kind(object);
    for (size_t i = 0; kind == CS_PYTHON_OTHER && i < CS_COUNT(known_types); i++)
        if (cs_python_is_a(object, known_types[i].type_name)) return known_types[i].shape;
    return (size_t)kind < CS_COUNT(of_kind) ? of_kind[kind] : CS_SHAPE_PLAIN;
}

const struct cs_type_facts *cs_type_facts_of(struct cs_type_cache *cache, uintptr_t object) {
    uintptr_t type = cs_peek(object + layout->object_type);
    struct cs_type_facts *facts = &cache->facts[cs_hash_mix(0, type) % CS_COUNT(cache->facts)];
    if (type && facts->type == type) return facts;
    if (!cs_guess_type(object)) return NULL;
    *facts = (struct cs_type_facts){type, shape_of(object), (unsigned)cs_object_header(type)};
    return facts;
}

struct visit {
    cs_reference_visitor *visit;
    void *state;
    bool is_stopped;
};

static bool offer(struct visit *visit, struct cs_reference reference) {
    if (!visit->is_stopped && cs_may_be_pointer(reference.target))
        visit->is_stopped = !visit->visit(&reference, visit->state);
    return !visit->is_stopped;
}

static bool offer_object(struct visit *visit, enum cs_step step, uintptr_t object) {
    return offer(visit, (struct cs_reference){step, object, false, NULL});
}

static bool offer_named(struct visit *visit, enum cs_step step,
                        const struct cs_python_entry *entry) {
    return offer(visit, (struct cs_reference){step, entry->value, false, entry});
}

static void offer_storage(struct visit *visit, uintptr_t field) {
    offer(visit, (struct cs_reference){CS_STEP_STORAGE, cs_peek(field), true, NULL});
}

static void offer_dict_storage(struct visit *visit, uintptr_t dict) {
    offer_storage(visit, dict + layout->dict_keys);
    offer_storage(visit, dict + layout->dict_values);
}

/* A type that is written in C may keep anything in the fields that it has not declared. */
static void offer_fields(struct visit *visit, enum cs_step step, uintptr_t object, size_t first) {
    enum { LARGEST_OBJECT = 1 << 16 };
    size_t size = cs_peek(cs_peek(object + layout->object_type) + layout->type_basic_size);
    for (size_t at = first; at + CS_WORD <= CS_MIN(size, (size_t)LARGEST_OBJECT); at += CS_WORD)
        offer(visit, (struct cs_reference){step, cs_peek(object + at), true, NULL});
}

static void offer_attributes(struct visit *visit, uintptr_t object) {
    for (struct cs_python_entry entry = {0}; cs_python_next_attribute(object, &entry);)
        if (!offer_named(visit, CS_STEP_ATTRIBUTE, &entry)) return;
    uintptr_t dict = cs_python_dict_of(object);
    if (dict) {
        offer_object(visit, CS_STEP_STORAGE, dict);
        offer_dict_storage(visit, dict);
    } else if (cs_type_flags(cs_peek(object + layout->object_type)) & CS_MANAGED_DICT) {
        /* Until 3.12 the values have a block of their own. In 3.12 the pointer is one too low. */
        uintptr_t slot = object - (uint16_t)-layout->managed_dict;
        offer_storage(visit, layout->minor == 11 ? slot - CS_WORD : slot);
    }
}

static void offer_items(struct visit *visit, uintptr_t container) {
    for (struct cs_python_entry entry = {0}; cs_python_next_item(container, &entry);)
        if (!offer_object(visit, CS_STEP_ITEM, entry.value) ||
            !offer_object(visit, CS_STEP_ITEM, entry.key))
            return;
}

/* After its length a deque has its first and last blocks, and the place of its first item. A block
 * has its items between two links. What has been popped stays there, and must not count. */
static void offer_deque(struct visit *visit, uintptr_t deque) {
    enum { LENGTH, FIRST_BLOCK, FIRST_PLACE = 3, ITEMS_A_BLOCK = 64 };
    uintptr_t fields = deque + layout->object_size, link = fields + FIRST_BLOCK * CS_WORD;
    size_t left = cs_peek(fields + LENGTH * CS_WORD),
           place = cs_peek(fields + FIRST_PLACE * CS_WORD);
    for (uintptr_t block; left && !visit->is_stopped && cs_may_be_pointer(block = cs_peek(link));
         place = 0) {
        offer_storage(visit, link);
        for (; left && place < ITEMS_A_BLOCK; place++, left--)
            offer_object(visit, CS_STEP_ITEM, cs_peek(block + (1 + place) * CS_WORD));
        link = block + (1 + ITEMS_A_BLOCK) * CS_WORD;
    }
}

/* A low number is too likely to be only a number, and an object's address to come from id(). */
uintptr_t cs_block_in_int(uintptr_t object) {
    int64_t value;
    struct cs_block block;
    bool is_pointer = cs_python_int(object, &value) && value > UINT32_MAX &&
                      (uint64_t)value <= UINTPTR_MAX && cs_may_be_pointer((uintptr_t)value) &&
                      cs_live_block_at((uintptr_t)value, &block) &&
                      block.family != CS_FAMILY_PYTHON && !cs_object_in_block(&block);
    return is_pointer ? block.start : 0;
}

/* The field is among the first, and the default arguments are in the two after it. */
static uintptr_t code_field(uintptr_t function) {
    enum { MOST_FIELDS = 6 };
    for (size_t i = 0; i < MOST_FIELDS; i++) {
        uintptr_t field = function + layout->object_size + i * CS_WORD;
        if (cs_python_is_code(cs_peek(field))) return field;
    }
    return 0;
}

uintptr_t cs_function_code(uintptr_t function) {
    uintptr_t field = code_field(function);
    return field ? cs_peek(field) : 0;
}

/* The closure's tuple follows the defaults, and its names are the last of the code's variables. */
static void offer_function(struct visit *visit, uintptr_t function) {
    uintptr_t field = code_field(function);
    if (!field) return;
    uintptr_t code = cs_peek(field), cells = cs_peek(field + 3 * CS_WORD);
    uintptr_t names = cs_peek(
        code + (layout->code_free_names ? layout->code_free_names : layout->code_local_names));
    size_t count = cs_python_length(cells);
    for (size_t i = 0; i < count; i++) {
        struct cs_python_entry entry = {
            .key = cs_python_item(names, cs_python_length(names) - count + i),
            .value = cs_peek(cs_python_item(cells, i) + layout->object_size)};
        offer_named(visit, CS_STEP_CLOSURE, &entry);
    }
    offer_object(visit, CS_STEP_DEFAULT, cs_peek(field + CS_WORD));
    offer_object(visit, CS_STEP_DEFAULT, cs_peek(field + 2 * CS_WORD));
}

bool cs_each_local(uintptr_t frame, cs_reference_visitor *visit, void *state) {
    struct visit visiting = {visit, state, false};
    for (struct cs_python_entry entry = {0}; cs_python_next_local(frame, &entry);)
        if (!offer_named(&visiting, CS_STEP_LOCAL, &entry)) return false;
    return true;
}

uintptr_t cs_frame_in(uintptr_t object, enum cs_shape shape) {
    if (shape == CS_SHAPE_GENERATOR) return cs_python_suspended_frame(object);
    return layout->frame_object_frame ? cs_peek(object + layout->frame_object_frame) : object;
}

/* A finished generator's variables are stale. A waiting one has what it awaits as an operand. */
static void offer_generator(struct visit *visit, uintptr_t generator) {
    uintptr_t frame = cs_python_suspended_frame(generator);
    if (!frame) return;
    visit->is_stopped = !cs_each_local(frame, visit->visit, visit->state);
    uintptr_t code = cs_python_frame_code(frame);
    size_t locals = cs_python_local_count(code), top = cs_python_slots_in_use(frame);
    if (top > locals + cs_peek32(code + layout->code_stack_size)) return;
    for (size_t slot = locals; slot < top; slot++)
        offer_object(visit, CS_STEP_ITEM, cs_python_frame_slot(frame, slot));
}

void cs_each_reference(uintptr_t object, enum cs_shape shape, cs_reference_visitor *visit,
                       void *state) {
    struct visit *visiting = &(struct visit){visit, state, false};
    if (shape == CS_SHAPE_FRAME) {
        /* A finished frame keeps its caller's, in the field that 3.10 has for a running one too. */
        size_t caller = layout->frame_object_frame ? layout->object_size : layout->frame_previous;
        if (cs_each_local(cs_frame_in(object, shape), visit, state))
            offer_object(visiting, CS_STEP_ITEM, cs_peek(object + caller));
        return;
    }
    if (shape == CS_SHAPE_GENERATOR) {
        offer_generator(visiting, object);
        return;
    }
    if (shape == CS_SHAPE_FUNCTION) offer_function(visiting, object);
    offer_attributes(visiting, object);
    switch (shape) {
    case CS_SHAPE_SEQUENCE:
        if (cs_python_kind(object) == CS_PYTHON_LIST)
            offer_storage(visiting, object + layout->list_items);
        offer_items(visiting, object);
        break;
    case CS_SHAPE_DICT:
        offer_dict_storage(visiting, object);
        offer_items(visiting, object);
        offer_fields(visiting, CS_STEP_ITEM, object, layout->dict_values + CS_WORD);
        break;
    case CS_SHAPE_SET:
        offer_storage(visiting, object + layout->set_table);
        offer_items(visiting, object);
        break;
    case CS_SHAPE_INT:
        offer(visiting, (struct cs_reference){CS_STEP_ITEM, cs_block_in_int(object), true, NULL});
        break;
    case CS_SHAPE_DEQUE: offer_deque(visiting, object); break;
    case CS_SHAPE_CACHE: offer_fields(visiting, CS_STEP_CACHE, object, layout->object_size); break;
    case CS_SHAPE_PLAIN: offer_fields(visiting, CS_STEP_ITEM, object, layout->object_size); break;
    default: break;
    }
}
