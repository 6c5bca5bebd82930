/* The parts of a dump. dump.c gives their order and their share of its size. */
#pragma once

#include "base/text.h"
#include "capture/dump.h"

/* One of the two is set. */
struct cs_trigger {
    const struct cs_fault *fault;
    const struct cs_dump_request *request;
};

typedef void cs_section(const struct cs_trigger *trigger);

/* fault_sections.c and exception.c */
cs_section cs_write_cause, cs_write_mappings, cs_write_exception;

/* thread_sections.c */
cs_section cs_find_threads, cs_write_this_thread, cs_write_other_threads;

/* environment.c */
cs_section cs_write_process, cs_write_system, cs_write_other_modules;

cs_section cs_write_annotations, cs_write_distributions;

/* traceback.c: not a part of the dump, but for the terminal. */
cs_section cs_print_traceback;
