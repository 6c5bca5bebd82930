/* Reading Python objects. Use this only when cs_python.frames_known.
 *
 * An object or a frame is known by its address, and 0 stands for none. Any address may be passed:
 * what is not an object of the right kind has no items, no attributes and no text, so calls can be
 * chained with one check at the end. What is read here is the program's data, and the caller must
 * decide whether a dump may hold it. */
#pragma once

#include "cpython/interpreter.h"

/* An instance of a subclass has the kind of its base. */
enum cs_python_kind {
    CS_PYTHON_NO_OBJECT,
    CS_PYTHON_TEXT,
    CS_PYTHON_INT,
    CS_PYTHON_TUPLE,
    CS_PYTHON_LIST,
    CS_PYTHON_DICT,
    CS_PYTHON_SET,
    CS_PYTHON_CLASS,
    CS_PYTHON_OTHER,
};

enum cs_python_kind cs_python_kind(uintptr_t object);

/* 0 if this is not an object. */
uintptr_t cs_python_type(uintptr_t object);

/* Bits of a type's flags. Those that put something before the object are unused in 3.10. */
enum { CS_MANAGED_WEAK_LIST = 1 << 3, CS_MANAGED_DICT = 1 << 4, CS_COLLECTED = 1 << 14 };

CS_INLINE uint32_t cs_type_flags(uintptr_t type) {
    return cs_peek32(type + cs_python.layout.type_flags);
}

/* As the interpreter spells it: "dict", "_thread.RLock", or "Session" for a class in Python. */
void cs_python_type_name(uintptr_t object, char *name, size_t capacity);

/* The object's type or the base of it that has this name, or 0. */
uintptr_t cs_python_is_a(uintptr_t object, const char *type_name);

/* Copies as much of a str as fits, in UTF-8. */
void cs_python_text(uintptr_t object, char *copy, size_t capacity);
bool cs_python_text_equals(uintptr_t object, const char *ascii);

/* False unless it is an int that fits. */
bool cs_python_int(uintptr_t object, int64_t *value);

/* For a tuple or a list. */
size_t cs_python_length(uintptr_t sequence);
uintptr_t cs_python_item(uintptr_t sequence, size_t index);

/* One item, attribute or variable, and the place to go on from. Start with a zeroed one:
 *
 *     for (struct cs_python_entry entry = {0}; cs_python_next_item(dict, &entry);) ...
 */
struct cs_python_entry {
    uintptr_t key;         /* a dict's key, or the str that is the name; 0 if there is neither */
    uintptr_t member_name; /* for a slot, in place of `key`: the address of a C string */
    uintptr_t value;
    size_t next; /* in a tuple or a list, one more than the item's index */
    uintptr_t type;
    int depth;
};

/* The items of a tuple, a list, a set or a dict. */
bool cs_python_next_item(uintptr_t container, struct cs_python_entry *entry);

/* What an instance, a module or a class itself holds, in slots or as its `__dict__`. What it
 * inherits or computes is not found. */
bool cs_python_next_attribute(uintptr_t object, struct cs_python_entry *entry);

/* A frame's variables that are bound, with each cell replaced by its contents. */
bool cs_python_next_local(uintptr_t frame, struct cs_python_entry *entry);

/* Empty if the entry has no name, or a key that is not a str. */
void cs_python_entry_name(const struct cs_python_entry *entry, char *name, size_t capacity);

/* These search by name, which is ASCII, through the entries above. */
uintptr_t cs_python_lookup(uintptr_t dict, const char *key);
uintptr_t cs_python_attribute(uintptr_t object, const char *name);
uintptr_t cs_python_local(uintptr_t frame, const char *name);

/* The object's `__dict__`. From 3.11 most instances have attributes without one. */
uintptr_t cs_python_dict_of(uintptr_t object);

/* A frame's slots are its code's variables and then its stack of operands. Nothing clears a slot
 * that is above the top of that stack. */
size_t cs_python_local_count(uintptr_t code);
uintptr_t cs_python_frame_slot(uintptr_t frame, size_t index);

/* The frame of a generator or a coroutine that is suspended or has not begun; else 0. The object
 * must be one of those. */
uintptr_t cs_python_suspended_frame(uintptr_t generator);

/* How many slots of such a frame are in use. */
size_t cs_python_slots_in_use(uintptr_t frame);

CS_INLINE uintptr_t cs_python_frame_globals(uintptr_t frame) {
    return cs_peek(frame + cs_python.layout.frame_globals);
}

uintptr_t cs_python_main_interpreter(void);

/* Its `sys.modules`, and a variable of a module there. */
uintptr_t cs_python_modules(void);
uintptr_t cs_python_global(const char *module, const char *name);
