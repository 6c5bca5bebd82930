"""Writes the file that `-o` names, without overwriting an input or leaving half a file."""

import os
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from crashscope.cli.streams import encoded
from crashscope.dump.files import is_dump
from crashscope.errors import CrashscopeError
from crashscope.symbols.files.safe import atomic_write
from crashscope.symbols.identity import try_examine


def check_overwrite(output: Path, source: Path | int, other_inputs: Iterable[Path]) -> None:
    """A dump may be the only trace of its crash, and a binary the only copy of its symbols."""
    if not os.path.isfile(output):
        return
    if os.path.samestat(os.stat(source), output.stat()) or is_dump(output):
        what = "dump"
    elif any(map(output.samefile, other_inputs)):
        what = "input"
    elif try_examine(output):
        what = "binary"
    else:
        return
    raise CrashscopeError(f"the report would overwrite the {what} {output}; name another file")


def write_file(pieces: Iterable[str | bytes], output: Path) -> None:
    try:
        place = atomic_write(output) if _can_be_replaced(output) else nullcontext(output)
        with place as path, path.open("wb") as file:
            if path != output and output.exists():
                shutil.copymode(output, path)
            file.writelines(encoded(pieces))
    except OSError as error:
        raise CrashscopeError(f"cannot write {output}: {error.strerror}") from error


def _can_be_replaced(path: Path) -> bool:
    """Whether to write a new file and rename it.

    A link or a device, such as /dev/stdout, must be written through instead, and a rename must not
    get around a read-only file.
    """
    is_ordinary = not path.is_symlink() and path.is_file() and os.access(path, os.W_OK)
    return os.access(path.parent, os.W_OK) and (is_ordinary or not os.path.lexists(path))
