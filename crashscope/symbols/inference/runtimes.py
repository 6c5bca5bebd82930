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
# glibc's allocator is never inlined into a program, so these may name a larger function. Since
# 2.43, `malloc` jumps to functions that are not exported, and leaves no named frame of its own.
ALLOCATOR_MESSAGES = {b"malloc(): corrupted top size": "_int_malloc"}
LONGEST_PREFIX = 2  # Rust may put a string's length before it
# A larger function is the program's own, and has only had the runtime's inlined into it.
LARGEST_FUNCTION = 4096
LARGEST_ALLOCATOR_FUNCTION = 16384


def _texts(image: Image, part: range) -> list[bytes]:
    # Older versions of Rust refer to a list of pieces of text.
    targets = (target for _, target in image.references(LOAD_ADDRESS, part))
    return [image.read(image.pointers.get(target, target), 64) for target in targets]


def _has_inlined_assertion(texts: list[bytes]) -> bool:
    """Up to gcc 10, libstdc++ prints a failed check by code that is inlined into the program.

    That code also loads the name of the header, which the library's own function is only given.
    """
    return any(b"/c++/" in text for text in texts)


def runtime_function(image: Image, parts: Iterable[range]) -> str | None:
    for part in (part for part in parts if len(part) <= LARGEST_ALLOCATOR_FUNCTION):
        texts = _texts(image, part)
        is_runtimes = len(part) <= LARGEST_FUNCTION and not _has_inlined_assertion(texts)
        messages = ALLOCATOR_MESSAGES | MESSAGES if is_runtimes else ALLOCATOR_MESSAGES
        for text in texts:
            for message, name in messages.items():
                if 0 <= text.find(message) <= LONGEST_PREFIX:
                    return name
    return None
