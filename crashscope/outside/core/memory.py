"""The address space of a core file's process, from the core and from the binaries that it names."""

import os
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashscope.outside.core.binaries import Binaries, Loaded, headers_in
from crashscope.outside.core.notes import Notes
from crashscope.outside.target import AT_EXECFN, AT_PHDR, AT_SYSINFO_EHDR, PAGE_SIZE
from crashscope.symbols.elf.headers import PF_X, PT_LOAD, ElfHeaders

_PF_W, _PF_R = 2, 4
_DELETED = " (deleted)"
# The kernel starts the heap at a random place, at most this far above the program.
_HEAP_REACH = 1 << 30


class Region(NamedTuple):
    start: int
    end: int
    flags: int | None = None  # None where gcore has left the region out
    stored_at: int = 0  # in the core
    stored_size: int = 0
    path: str = ""  # of the file, or a name such as "[stack]"
    offset: int = 0  # in that file


class Memory:
    def __init__(self, core: ElfHeaders, notes: Notes, binaries: Binaries) -> None:
        self._core, self._binaries = core, binaries
        self._regions = _regions(core, notes)
        self._starts = [region.start for region in self._regions]
        self._images: dict[int, list[Region]] = {}  # for each region of a file, all that it has
        self._found: dict[int, Path | None] = {}
        self._group_files()
        self.program = self.region_at(notes.auxiliary_vector.get(AT_PHDR, 0))
        self._names = {
            region.start: name
            for key, name in ((AT_EXECFN, "[stack]"), (AT_SYSINFO_EHDR, "[vdso]"))
            if (region := self.region_at(notes.auxiliary_vector.get(key, 0)))
        }
        if heap := self._heap():
            self._names[heap.start] = "[heap]"

    def region_at(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        return self._regions[index] if index >= 0 and address < self._regions[index].end else None

    def read_page(self, address: int) -> bytes | None:
        region = self.region_at(address)
        if region is None or region.flags == 0:
            return None
        if address - region.start < region.stored_size and (page := self._stored(region, address)):
            return page
        # If the core has lost a page that the process wrote to, the file's is no substitute.
        is_lost = region.stored_size > PAGE_SIZE or (region.stored_size and region.offset)
        if is_lost or not (path := self.binary_of(region)):
            return None
        with suppress(OSError, OverflowError, ValueError), path.open("rb", buffering=0) as file:
            file.seek(region.offset + address - region.start)
            if page := file.read(PAGE_SIZE):
                return page.ljust(PAGE_SIZE, b"\0")
        return None

    def binary_of(self, region: Region) -> Path | None:
        """The file on this machine that holds the region's bytes."""
        if not (image := self._images.get(region.start)):
            return None
        first = image[0]
        if first.start not in self._found:
            page = self._first_page(image)
            loaded = Loaded(first.path.removesuffix(_DELETED), image[-1].end - first.start, page)
            # The name of any other file is data, and must not reach a note.
            is_binary = headers_in(page) if page else any((r.flags or 0) & PF_X for r in image)
            self._found[first.start] = self._binaries.find(loaded) if is_binary else None
        return self._found[first.start]

    def mappings(self) -> bytes:
        """In the form of /proc/PID/maps."""
        lines = []
        for region in self._regions:
            flags = self._flags_in_binary(region) if region.flags is None else region.flags
            access = "".join("rwx"[n] if flags & _PF_R >> n else "-" for n in range(3))
            name = self._names.get(region.start, "") if not region.path else region.path
            span = f"{region.start:x}-{region.end:x}"
            lines.append(f"{span} {access}p {region.offset:x} 0:0 0 {name}".replace("\n", r"\012"))
        return os.fsencode("\n".join(lines))

    def _stored(self, region: Region, address: int) -> bytes:
        return self._core.read(region.stored_at + address - region.start, PAGE_SIZE)

    def _first_page(self, image: list[Region]) -> bytes | None:
        return (self._stored(image[0], image[0].start) or None) if image[0].stored_size else None

    def _group_files(self) -> None:
        """A linker may put several segments in the file's first page, so offset 0 starts another
        copy of a file only after a later offset."""
        images: dict[str, list[Region]] = {}
        for region in self._regions:
            image = images.get(region.path)
            continues = image and not image[-1].offset and image[-1].end == region.start
            if region.path and not region.offset and not continues:
                image = images[region.path] = []
            if image is not None:
                image.append(region)
                self._images[region.start] = image

    def _flags_in_binary(self, region: Region) -> int:
        image = self._images.get(region.start)
        headers = headers_in(self._first_page(image)) if image else None
        segments = [s for s in headers.segments if s.type == PT_LOAD] if headers else []
        if not image or not segments:
            return _PF_R
        address = region.start - image[0].start + (segments[0].address & -PAGE_SIZE)
        holders = (s for s in segments if s.address & -PAGE_SIZE <= address < s.address + s.size)
        return next((segment.flags for segment in holders), 0)

    def _heap(self) -> Region | None:
        """The first writable memory above the program that does not adjoin it, as its .bss does."""
        if not self.program or not (image := self._images.get(self.program.start)):
            return None
        end = image[-1].end
        above = (r for r in self._regions if end < r.start < end + _HEAP_REACH)
        return next((r for r in above if not r.path and (r.flags or 0) & _PF_W), None)


def _regions(core: ElfHeaders, notes: Notes) -> list[Region]:
    """In order of address, with none that overlaps another."""
    regions = {
        s.address: Region(s.address, s.address + s.memory_size, s.flags & 7, s.offset, s.size)
        for s in core.segments
        if s.type == PT_LOAD
    }
    for file in notes.files:
        region = regions.get(file.start) or Region(file.start, file.end)
        regions[file.start] = region._replace(path=file.path, offset=file.offset)
    ordered: list[Region] = []
    for _, region in sorted(regions.items()):
        if (ordered[-1].end if ordered else 0) <= region.start < region.end < 1 << 64:
            ordered.append(region)
    return ordered
