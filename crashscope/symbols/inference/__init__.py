"""Infers the names of functions in stripped modules, from the tables and strings that remain.

docs/stripped-modules.md describes the method.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crashscope.symbols.elf.headers import ElfHeaders
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.formats.sections import mapped
from crashscope.symbols.inference.functions import Functions
from crashscope.symbols.inference.image import Image
from crashscope.symbols.inference.runtimes import runtime_function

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
            # Any other module can only have the functions of `runtimes.py` named, which end in
            # `abort`.
            if not (is_extension or b"abort\0" in symbols):
                return {}
            functions = Functions(image)
            parts = {at: part for at in addresses if (part := functions.around(at))}
            names = _names(image, functions, set(parts.values()), is_extension)
            return {at: name for at, part in parts.items() if (name := names[part])}
    except ValueError:  # the file is of another format or CPU
        return {}


def _names(
    image: Image, functions: Functions, parts: set[range], is_extension: bool
) -> dict[range, str | None]:
    own = {}
    if is_extension:
        from crashscope.symbols.inference.naming import FunctionNamer

        namer = FunctionNamer(image, functions)
        own = {part: namer.name_of(part) for part in parts}
    return {p: own.get(p) or runtime_function(image, functions.whole(p)) for p in parts}


def imported_at(binary: Path, slot: int) -> str | None:
    """The symbol whose address the loader writes at this file address."""
    try:
        with _image_of(binary) as image:
            return image.imports.get(slot, b"").decode() or None
    except ValueError:  # the file is of another format or CPU
        return None


def texts_before_call(binary: Path, return_address: int, is_rust: bool) -> tuple[list[str], bool]:
    """The texts that are loaded for a call, and whether it never returns. Only for x86-64 ELF."""
    from crashscope.symbols.inference.call_site import call_site

    try:
        with _image_of(binary) as image:
            return call_site(image, return_address, is_rust)
    except ValueError:  # the file is of another format or CPU
        return [], False


def holds_text(binary: Path, text: str) -> bool:
    with open_regular(binary) as stream, mapped(stream) as content:
        return content.find(text.encode()) >= 0
