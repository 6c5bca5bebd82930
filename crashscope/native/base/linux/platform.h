/* What base.h needs to know of the system at compile time. Each base/OS/platform.h defines all of
 * these. */
#pragma once

#define CS_EXPORT __attribute__((visibility("default")))

/* Assembly that puts read-only data in a section, between __start_NAME and __stop_NAME. */
#define CS_IN_SECTION(name, data) ".pushsection " name ", \"a\"\n" data "\n.popsection"

/* For an entry in the table of os/fork.h, which the linker gathers. */
#define CS_AFTER_FORK_ATTRIBUTES __attribute__((used, section("cs_after_fork")))

#define CS_SHELL_QUOTE '\''
#define CS_PYTHON_LAYOUTS "cpython/layouts.inc"

/* Why a process that loaded us late cannot have that level. */
#define CS_CHECK_REFUSAL                                                                           \
    "the heap level check needs every call in the process, so start the program with: "            \
    "crashscope run --heap check -- COMMAND"

/* Room for a few nested signal frames, and more than the 32 KB that Go needs if it adopts one. */
enum { CS_SIGNAL_STACK_SIZE = 64 << 10 };

/* How much of the bottom of a frame belongs to the functions that it calls. */
enum { CS_HOME_SPACE = 0 };

/* A character of a path as a dump writes it, and as the file system compares it. */
static inline char cs_path_char(char character) { return character; }
static inline char cs_folded_path_char(char character) { return character; }
