"""Names for the functions of stripped extension modules. docs/symbols.md has the method."""

import mmap
from collections.abc import Iterable
from pathlib import Path

from crashscope.symbols.elf_headers import ElfHeaders
from crashscope.symbols.safe_files import open_regular

EM_X86_64 = 62


def infer_names(binary: Path, addresses: Iterable[int]) -> dict[int, str]:
    """The names that can be told for these file addresses. Only x86-64 ELF files get any."""
    try:
        with open_regular(binary) as stream:
            headers = ElfHeaders(stream)
            if not _is_extension_module(headers):
                return {}
            from crashscope.symbols.inference.image import Image
            from crashscope.symbols.inference.naming import Namer

            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                namer = Namer(Image(headers, content))
                return {address: name for address in addresses if (name := namer.name_at(address))}
    except (OSError, ValueError):
        return {}


def _is_extension_module(headers: ElfHeaders) -> bool:
    symbols = headers.sections.get(b".dynstr")
    if not symbols or (headers.machine, headers.header_size) != (EM_X86_64, 64):
        return False
    names = headers.read(symbols.offset, symbols.size)
    return b"PyInit" in names or b"PyModExport" in names
