#include "heap/holders/spelling.h"

#include "cpython/code.h"
#include "heap/model/python_objects.h"
#include "target/modules.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

enum { LONGEST_NAME = 128 };

struct wanted {
    const struct cs_path_node *node;
    char name[LONGEST_NAME];
    bool is_found, is_constant;
};

static bool is_in_a_binary(uintptr_t address) {
    return address && cs_module_at(address, &(struct cs_module){0});
}

static bool match(const struct cs_reference *reference, void *state) {
    struct wanted *wanted = state;
    if (!reference->named) return reference->step == CS_STEP_DEFAULT;
    if (reference->step != wanted->node->step || reference->target != wanted->node->address)
        return true;
    cs_python_entry_name(reference->named, wanted->name, sizeof wanted->name);
    wanted->is_constant =
        reference->step != CS_STEP_ATTRIBUTE || is_in_a_binary(reference->named->member_name);
    wanted->is_found = true;
    return false;
}

/* Any part of a module's name may have been computed, but the path of its file is no secret.
 * Returns where the known end of the name starts. */
static size_t known_end_of(struct cs_code_names *names, const char *name, const char *file) {
    char rest[LONGEST_NAME];
    cs_copy_string(rest, name, sizeof rest);
    for (size_t start = strlen(name);;) {
        char *dot = strrchr(rest, '.'), *part = dot ? dot + 1 : rest;
        if (!*part || !(strstr(file, part) || cs_is_code_name(names, part, 0))) return start;
        start = (size_t)(part - rest);
        if (!dot) return start;
        *dot = '\0';
    }
}

/* A script goes by the name of its file. */
static void add_module(struct cs_text *path, struct cs_code_names *names, uintptr_t module) {
    char name[LONGEST_NAME], file[CS_PATH_SIZE];
    cs_python_text(cs_python_attribute(module, "__name__"), name, sizeof name);
    cs_module_source(module, file, sizeof file);
    const char *dot = strrchr(name, '.');
    CS_TEXT_ADD(path, "module:");
    if (*file && !strstr(file, dot ? dot + 1 : name))
        cs_text_add_bytes(path, cs_file_name(file), strcspn(cs_file_name(file), "."));
    else
        CS_TEXT_ADD(path, name + (strcmp(name, "__main__") ? known_end_of(names, name, file) : 0));
}

static void add_function(struct cs_text *path, uintptr_t frame) {
    char name[LONGEST_NAME] = "";
    uintptr_t code = cs_python_frame_code(frame);
    if (cs_python_is_code(code))
        cs_python_text(cs_peek(code + layout->code_name), name, sizeof name);
    CS_TEXT_ADD(path, path->length ? "+" : "", "frame:", name);
}

static bool add_named_step(struct cs_search *search, struct cs_code_names *names,
                           const struct cs_path_node *node, uintptr_t module,
                           struct cs_text *path) {
    static const char *const kinds[] = {[CS_STEP_ATTRIBUTE] = "+attribute:",
                                        [CS_STEP_LOCAL] = "+local:",
                                        [CS_STEP_CLOSURE] = "+closure:"};
    const struct cs_path_node *parent = cs_path_node(search, node->parent);
    struct wanted wanted = {.node = node};
    uintptr_t frame = parent->address;
    if (parent->is_object) {
        const struct cs_type_facts *facts = cs_type_facts_of(&search->types, parent->address);
        if (!facts) return false;
        if (node->step == CS_STEP_LOCAL) frame = cs_frame_in(parent->address, facts->shape);
        cs_each_reference(parent->address, facts->shape, match, &wanted);
    } else {
        cs_each_local(frame, match, &wanted);
    }
    if (!wanted.is_found) return false;
    if (node->step == CS_STEP_LOCAL) add_function(path, frame);
    if (wanted.is_constant || cs_is_code_name(names, wanted.name, module))
        CS_TEXT_ADD(path, kinds[node->step], wanted.name);
    else
        CS_TEXT_ADD(path, "+item");
    return true;
}

bool cs_spell_path(struct cs_search *search, struct cs_code_names *names, const uint32_t *nodes,
                   size_t count, struct cs_text *path) {
    const struct cs_path_node *root = cs_path_node(search, nodes[0]);
    uintptr_t module = root->step == CS_ROOT_MODULE ? root->address : 0;
    if (module) add_module(path, names, module);
    for (size_t i = 1; i < count; i++) {
        const struct cs_path_node *node = cs_path_node(search, nodes[i]);
        size_t length = path->length;
        if (node->step <= CS_STEP_CLOSURE) {
            if (!add_named_step(search, names, node, module, path)) return false;
        } else if (node->step != CS_STEP_ITEM && node->step != CS_STEP_STORAGE) {
            CS_TEXT_ADD(path, node->step == CS_STEP_CACHE ? "+cache" : "+default");
        } else if (node->is_object && node->step == CS_STEP_ITEM) {
            CS_TEXT_ADD(path, "+item");
        }
        if (path->length + 1 < path->capacity) continue;
        cs_text_cut(path, length); /* the start of a path is still true */
        break;
    }
    return true;
}

uintptr_t cs_waiting_code(struct cs_search *search, uint32_t node) {
    const struct cs_path_node *local = cs_path_node(search, node);
    const struct cs_path_node *owner = cs_path_node(search, local->parent);
    if (local->step != CS_STEP_LOCAL || !owner->is_object) return 0;
    const struct cs_type_facts *facts = cs_type_facts_of(&search->types, owner->address);
    if (!facts || facts->shape != CS_SHAPE_GENERATOR) return 0;
    return cs_python_frame_code(cs_frame_in(owner->address, facts->shape));
}

void cs_spell_waiting(struct cs_search *search, struct cs_code_names *names, uint32_t node,
                      struct cs_text *path) {
    size_t length = path->length;
    CS_TEXT_ADD(path, "+each");
    if (!add_named_step(search, names, cs_path_node(search, node), 0, path) ||
        path->length + 1 == path->capacity)
        cs_text_cut(path, length);
}

uintptr_t cs_owning_object(const struct cs_search *search, uint32_t node) {
    const struct cs_path_node *at = cs_path_node(search, node);
    while (at->depth && (!at->is_object || at->step == CS_STEP_STORAGE))
        at = cs_path_node(search, at->parent);
    return at->is_object ? at->address : 0;
}

void cs_spell_type(struct cs_code_names *names, uintptr_t object, char *name, size_t capacity) {
    enum { IMMUTABLE = 1 << 8 }; /* no class that is made in Python has this flag */
    uintptr_t type = cs_python_type(object);
    if (!type) return;
    cs_python_type_name(object, name, capacity);
    const char *dot = strrchr(name, '.');
    if (cs_type_flags(type) & IMMUTABLE) return;
    char module[LONGEST_NAME];
    cs_python_text(cs_python_attribute(type, "__module__"), module, sizeof module);
    if (dot) memmove(name, dot + 1, strlen(dot));
    if (!cs_is_code_name(names, name, cs_python_lookup(cs_python_modules(), module))) *name = '\0';
}
