/* Python code that is under way but on no thread's stack: suspended asyncio tasks, and greenlets
 * that have switched away. */
#pragma once

#include "cpython/frames.h"

/* A visitor returns whether to go on. */
typedef bool cs_python_frame_visitor(const struct cs_python_frame *frame, void *state);
typedef bool cs_python_object_visitor(uintptr_t object);

/* tasks.c. The visitor gets the suspended ones. False if it asked to stop. */
bool cs_python_each_task(cs_python_object_visitor *visit);

struct cs_python_task {
    uintptr_t coroutine;
    uintptr_t name;    /* a str, or from 3.12 only the number of a task that was given none */
    uintptr_t awaited; /* the future or task whose end will wake it; None if it is ready to run */
};
struct cs_python_task cs_python_task_at(uintptr_t task);

/* From the innermost frame outwards, as for a thread. */
void cs_python_task_frames(uintptr_t task, cs_python_frame_visitor *visit, void *state);

/* greenlets.c. Nothing lists them, so this searches all containers. False if it could not look
 * everywhere. */
bool cs_python_each_greenlet(cs_python_object_visitor *visit);
void cs_python_greenlet_frames(uintptr_t greenlet, cs_python_frame_visitor *visit, void *state);
