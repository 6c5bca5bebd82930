"""A dump on its way from a process to the report, and the file that it gets."""

import io
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from crashscope.dump.reader import Dumps
from crashscope.runtime import DEFAULT_PATH


class Received:
    """Takes the path of a dump, or the text of one that its process left for us to save."""

    def __init__(self, source: Path | bytes) -> None:
        self.dump = Dumps(source if isinstance(source, Path) else io.BytesIO(source))[-1]
        self.path = source if isinstance(source, Path) else None
        self._unsaved = source if isinstance(source, bytes) else b""

    def save(self, path: str, show: Callable[[str], None]) -> None:
        """Tries the path, the temporary folder and last `show`, as the library itself does."""
        text, self._unsaved = self._unsaved, b""
        if not text:
            return
        name = Path(path).name or DEFAULT_PATH
        for place in (path, Path(os.environ.get("TMPDIR") or "/tmp", name)) if path != "-" else ():
            with suppress(OSError):
                self.path = _create_numbered(Path(place).absolute(), text)
                return
        # The process may be less privileged than we are, and must not control our terminal.
        show("\n" + bytes(b for b in text if 32 <= b < 127 or b == 10).decode().rstrip())


def _create_numbered(first: Path, text: bytes) -> Path:
    path = first
    for number in itertools.count(1):
        with suppress(FileExistsError):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            break
        path = first.with_name(f"{first.stem}.{number}{first.suffix}")
    try:
        with open(descriptor, "wb") as file:
            file.write(text)
    except OSError:
        path.unlink()
        raise
    return path
