/* Whose code a Python function or an extension is. This is the only place that decides it: sites
 * are summed by its answers, and a dump repeats those that a path alone would not give. */
#pragma once

#include "base/base.h"

enum cs_author {
    CS_AUTHOR_USER,
    /* The installed package that the process was started to run. It is the user's application,
     * unless it only hosts one, as a server does. So the user's other code ranks above it. */
    CS_AUTHOR_ENTRY,
    CS_AUTHOR_OTHER,
    CS_AUTHOR_GENERATED, /* a console script, or what a library such as dataclasses compiles */
};

/* What is known of the program. Each fact is added for good, and may be added again. */
enum cs_program_fact {
    CS_USERS_PACKAGE, /* a package's name, as in an import statement */
    CS_ENTRY_PACKAGE, /* likewise */
    CS_LAUNCHER,      /* the file name of a script that only calls a package, or "<string>" */
};

/* False if there is no room. For one thread at a time; others may be reading. */
bool cs_authors_add(enum cs_program_fact fact, const char *name, size_t length);

/* Adds each name of a list with commas as one of the user's packages. */
bool cs_authors_add_packages(const char *list);

enum cs_author cs_function_author(const char *path, const char *function);

/* For a source or an extension in a folder of installed packages. Any other file is "other". */
enum cs_author cs_package_author(const char *path);

/* See state/published.h. */
void cs_authors_fetch(void);
