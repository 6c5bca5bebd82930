"""Lets go of descriptors, so that a pipe, a socket or a lock ends when the program closes it."""

import os
import resource
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def fill_standard_streams() -> None:
    """Keeps our own descriptors off the numbers 0 to 2. The program still finds those closed."""
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            os.open("/", os.O_PATH)


def _open_descriptors() -> Iterable[int]:
    try:
        return map(int, os.listdir("/proc/self/fd"))
    except OSError:
        # Some containers allow a billion, which would take minutes to try.
        return range(min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1 << 16))


def _holds_record_lock(number: int) -> bool:
    """An fcntl() lock belongs to our process: the program did not inherit it, so we keep it."""
    with suppress(OSError):
        return b" POSIX " in Path(f"/proc/self/fdinfo/{number}").read_bytes()
    return False


def _release(number: int) -> None:
    if number > 2:
        os.close(number)
    else:
        placeholder = os.open("/", os.O_PATH)  # unlike /dev/null, it is in every root
        os.dup2(placeholder, number)
        os.close(placeholder)


def release_inherited() -> None:
    """All that the program has from us, but for standard error, where the reports go."""
    for number in _open_descriptors():
        with suppress(OSError):
            if number != 2 and os.get_inheritable(number) and not _holds_record_lock(number):
                _release(number)


def release_all_but(*kept: int) -> None:
    for number in _open_descriptors():
        if number not in kept:
            with suppress(OSError):
                _release(number)
