"""Names the functions with which a statically linked runtime ends a program.

Each is recognised by the message that it prints. With their names, the rules can tell a Rust panic
or an uncaught exception from a plain call of `abort`.
"""

from collections.abc import Iterable

from crashscope.symbols.inference.image import LOAD_ADDRESS, Image

MESSAGES = {
    b"terminate called after throwing an instance of": "__gnu_cxx::__verbose_terminate_handler",
    b"pure virtual method called": "__cxa_pure_virtual",
    b"%s:%d: %s: Assertion '%s' failed.": "std::__glibcxx_assert_fail",
    b"thread caused non-unwinding panic": "std::panicking::panic_with_hook",
}
LONGEST_PREFIX = 2  # Rust may put a string's length before it
# A larger function is the program's own, and has only had the runtime's inlined into it.
LARGEST_FUNCTION = 4096


def runtime_function(image: Image, parts: Iterable[range]) -> str | None:
    for part in (part for part in parts if len(part) <= LARGEST_FUNCTION):
        for _, target in image.references(LOAD_ADDRESS, part):
            # Older versions of Rust refer to a list of pieces of text.
            text = image.read(image.pointers.get(target, target), 64)
            for message, name in MESSAGES.items():
                if 0 <= text.find(message) <= LONGEST_PREFIX:
                    return name
    return None
