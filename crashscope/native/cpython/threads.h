/* The thread states of all of the target's interpreters, and which thread each belongs to.
 *
 * They are listed once for each dump, by the thread that holds the dump lock. A state is known by
 * its address, and 0 stands for none. */
#pragma once

#include "cpython/interpreter.h"

/* Makes the list that the functions below use. It is empty unless cs_python.frames_known. */
void cs_python_list_threads(void);

/* 0 after the last. */
uintptr_t cs_python_listed_thread(size_t index);

/* A thread has a state in each interpreter that it has entered. Start with `*index` 0. */
uintptr_t cs_python_next_state_of(uint32_t thread_id, size_t *index);

/* The state that runs on the thread: the one that holds the GIL, or else one that has frames. */
uintptr_t cs_python_thread_state(uint32_t thread_id);

/* The ID of the thread for which threading.get_ident() gives this; 0 if it has no state. */
uint32_t cs_python_thread_with_handle(uintptr_t handle);

bool cs_python_holds_gil(uintptr_t state);
