/* How the ways in which a process dies reach the dump. */
#pragma once

#include "capture/dump.h"
#include "entry/windows/hooks/hooks.h"

enum { CS_GCC_THROW = 0x20474343, CS_MSVC_THROW = 0xe06d7363 };

/* handler.c */
void cs_handlers_take(void);
void cs_handlers_give_back(void);

/* The program ends itself here. If that is within its handler for an exception, dumps that
 * exception and returns true. */
bool cs_dump_exception_under_way(struct cs_caller caller);

/* Dumps, and lets the other threads go on: what ends the process may need their locks. */
void cs_die(cs_fault_describer *describe, void *argument, DWORD status);

/* exceptions.c */

/* Whether the CPU raised it, as opposed to a language's runtime or a debugger's helper. */
bool cs_is_hardware_exception(DWORD code);
void cs_name_exception(struct cs_fault *fault, DWORD code);
void cs_describe_exception(struct cs_fault *fault, void *exception_pointers);

/* invalid_parameters.c */
void cs_invalid_parameters_take(void);
void cs_invalid_parameters_give_back(void);

/* signals.c */
void cs_signals_take(void);
void cs_signals_give_back(void);

/* thrown.c */

/* Sees each exception as it is raised. */
void cs_notice_throw(const EXCEPTION_POINTERS *exception);

/* Fills in the C++ exception that is ending the program. `record` is NULL for an abort. */
void cs_describe_thrown(struct cs_fault *fault, const EXCEPTION_RECORD *record);
