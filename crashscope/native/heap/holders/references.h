/* What a Python object or frame refers to, and how a program would spell each reference. */
#pragma once

#include "cpython/objects.h"

/* How one thing leads to the next. */
enum cs_step {
    /* A path starts with one of these. */
    CS_ROOT_MODULE,
    CS_ROOT_FRAME,  /* a Python frame of a thread */
    CS_ROOT_GLOBAL, /* a word of a native module's variables */
    CS_ROOT_STACK,  /* a word of a native frame */
    /* These have a name. */
    CS_STEP_ATTRIBUTE,
    CS_STEP_LOCAL,
    CS_STEP_CLOSURE,
    /* These have none. */
    CS_STEP_DEFAULT, /* a function's default arguments */
    CS_STEP_CACHE,   /* an lru_cache's entries */
    CS_STEP_ITEM,    /* of a container, or anything else that an object keeps */
    CS_STEP_STORAGE, /* a part of the object itself, whose references the object has listed */
};

struct cs_reference {
    enum cs_step step;
    uintptr_t target;
    bool is_guess; /* the target is only a word that may be a pointer; otherwise it is an object */
    const struct cs_python_entry *named; /* for the steps that have a name */
};

/* Returns false to stop. */
typedef bool cs_reference_visitor(const struct cs_reference *reference, void *state);

enum cs_shape {
    CS_SHAPE_LEAF, /* it keeps nothing alive, as a str or a weak reference does not */
    CS_SHAPE_INT,
    CS_SHAPE_PLAIN,
    CS_SHAPE_SEQUENCE,
    CS_SHAPE_DICT,
    CS_SHAPE_SET,
    CS_SHAPE_DEQUE,
    CS_SHAPE_CLASS,
    CS_SHAPE_FUNCTION,
    CS_SHAPE_CACHE,
    CS_SHAPE_GENERATOR,
    CS_SHAPE_FRAME,
};

struct cs_type_facts {
    uintptr_t type;
    enum cs_shape shape;
    unsigned header; /* the bytes that an instance's block has before the instance */
};

/* Remembers the types that were met last. Start from a zeroed one. */
struct cs_type_cache {
    struct cs_type_facts facts[512];
};

/* NULL if this is not an object. The result lasts until the next call. */
const struct cs_type_facts *cs_type_facts_of(struct cs_type_cache *cache, uintptr_t object);

/* The named references come first. Weak ones, and those to the object's class, are left out. */
void cs_each_reference(uintptr_t object, enum cs_shape shape, cs_reference_visitor *visit,
                       void *state);
bool cs_each_local(uintptr_t frame, cs_reference_visitor *visit, void *state);

/* ctypes gives a pointer as an int. This is the start of the block that an int names, or 0. */
uintptr_t cs_block_in_int(uintptr_t object);

/* The code object of a function; 0 if there is none. */
uintptr_t cs_function_code(uintptr_t function);

/* The frame of a frame object, or of a generator or a coroutine that is waiting. */
uintptr_t cs_frame_in(uintptr_t object, enum cs_shape shape);
