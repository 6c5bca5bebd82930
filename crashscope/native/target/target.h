/* The target is the process that a dump describes, and this folder is the only way to look at it.
 *
 *   memory.h     its bytes
 *   mappings.h   the layout of its address space
 *   modules.h    its executable and libraries, and the symbols that they export
 *   threads.h    its threads and their registers
 *   libc.h       what its C library knows
 *   this file    who it is, and where its files are
 *
 * unwind/, cpython/ and the dump writer use nothing else, and so they are built twice. Inside the
 * program the target is the process itself: reading memory is one inline load, and the rest is in
 * folders named `inside` or after the system. In the outside build the target is another process or
 * a core file, and target/outside answers from what Python has told it. An address in the target
 * is therefore always a uintptr_t, and must never be used as a pointer.
 *
 * The target may be damaged, or change while it is read. No function here then faults, blocks or
 * runs for ever; it fails, or gives zero or an empty string. */
#pragma once

#include "os/pages.h"

uint32_t cs_target_process_id(void);
uint32_t cs_target_parent_id(void);
size_t cs_target_page_size(void);
const char *cs_target_cpu(void);
struct cs_resident cs_target_resident(void);

/* The moment that the dump shows: now, or when the core file was written. */
int64_t cs_target_unix_time(void);

/* Its ID as our own /proc has it, which differs for a container's process. 0 for a core file. */
uint32_t cs_target_id_in_proc(void);

/* Each of these gives an empty string if the answer is unknown. */
void cs_target_program(char *path, size_t capacity);
void cs_target_working_folder(char *path, size_t capacity);

/* With links unresolved, which tells a virtual environment's Python from the one it links to. */
void cs_target_program_as_started(char *path, size_t capacity);

/* The path by which we can open a file that the target knows by this one, as it may have another
 * root. The result lasts until the next call, and is empty if its files are out of reach. */
const char *cs_target_file(const char *path);
