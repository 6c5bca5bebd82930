/* base/linux/platform.h describes these. */
#pragma once

#define CS_EXPORT __attribute__((dllexport))

/* The linker sorts by what follows the dollar. The assembler keeps no stack of sections, so
 * cmake/windows.cmake has the compiler put all code in .text. */
#define CS_IN_SECTION(name, data) ".section .rdata$" name "_m, \"dr\"\n" data "\n.text"

#define CS_AFTER_FORK_ATTRIBUTES __attribute__((unused))

#define CS_SHELL_QUOTE '"'
#define CS_PYTHON_LAYOUTS "cpython/layouts_windows.inc"

#define CS_CHECK_REFUSAL "the heap level check is not available on Windows; use track"

/* Handlers run on the thread's own stack, in room that the system keeps for them. */
enum { CS_SIGNAL_STACK_SIZE = 0 };

enum { CS_HOME_SPACE = 32 };

static inline char cs_path_char(char character) { return character == '\\' ? '/' : character; }

static inline char cs_folded_path_char(char character) {
    return character >= 'A' && character <= 'Z' ? (char)(character | ' ') : cs_path_char(character);
}
