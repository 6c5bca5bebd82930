"""Names for what stripped modules leave unnamed. docs/symbols.md has the method."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crashscope.symbols.elf.headers import ElfHeaders
from crashscope.symbols.inference.image import Image
from crashscope.symbols.safe_files import open_regular
from crashscope.symbols.sections import mapped

EM_X86_64 = 62


@contextmanager
def _image_of(binary: Path) -> Iterator[Image]:
    with open_regular(binary) as stream:
        headers = ElfHeaders(stream)
        if (headers.machine, headers.header_size) != (EM_X86_64, 64):
            raise ValueError("only x86-64 code is understood")
        with mapped(stream) as content:
            yield Image(headers, content)


def infer_names(binary: Path, addresses: Iterable[int]) -> dict[int, str]:
    """The names that can be told for these file addresses. Only x86-64 ELF files get any."""
    try:
        with _image_of(binary) as image:
            symbols = image.section(b".dynstr")
            is_extension = b"PyInit" in symbols or b"PyModExport" in symbols
            if not (is_extension or b"abort\0" in symbols):
                return {}
            from crashscope.symbols.inference.naming import Namer

            namer = Namer(image, is_extension)
            return {address: name for address in addresses if (name := namer.name_at(address))}
    except (OSError, ValueError):
        return {}


def imported_at(binary: Path, slot: int) -> str | None:
    """The symbol whose address the loader writes at this file address."""
    try:
        with _image_of(binary) as image:
            return image.imports.get(slot, b"").decode() or None
    except (OSError, ValueError):
        return None
