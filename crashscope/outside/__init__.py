"""Writes the dump of a Linux process from outside it: of one that runs, or of its core file.

The unwinder, the CPython reader and the dump writer are those that run inside a crashing program,
built a second time to read a `Target`. `live` makes one from /proc, and `core` from a core file.
"""

import io
from collections.abc import Sequence
from pathlib import Path

from crashscope.dump.reader import Dumps
from crashscope.outside.packed import holds_core


def dumps_in(source: Path | io.BufferedReader, symbols: Sequence[Path] = ()) -> Dumps:
    """Those in a text, or the one that a core file gives."""
    if not holds_core(source):
        return Dumps(source)
    from crashscope.outside.core import dump_core

    return Dumps.of_text(dump_core(source, symbols))
