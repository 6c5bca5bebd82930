"""Resolves the stacks of one dump, and quotes their source."""

import functools
from collections.abc import Callable, Iterable

from crashscope.analysis import stacks
from crashscope.analysis.model import Frame, Frames
from crashscope.analysis.names import basename
from crashscope.dump.model import Dump, Module, NativeFrame, PythonFile, PythonFrame, Stack
from crashscope.symbols.source import Sources
from crashscope.symbols.symbolizer import Symbolizer


class StackResolver:
    def __init__(self, dump: Dump, symbolizer: Symbolizer, sources: Sources) -> None:
        self._dump, self._symbolizer, self._sources = dump, symbolizer, sources
        self._native: dict[NativeFrame, Frames] = {}
        # The key is the stack's `id`, because hashing it would hash every frame and module. Keeping
        # the stack in the value stops that `id` from being reused.
        self._stacks: dict[int, tuple[Stack, Frames]] = {}
        self._modules: dict[tuple[str, int | None], Module] = {}
        self._python_files: dict[str, PythonFile] = {}
        self._quoted = functools.cache(self._quote)  # stacks share most of their frames

    def slow_lookups(self) -> list[Callable[[], object]]:
        """A job for each module that the cache cannot answer for, with the most addresses first."""
        entries = {entry for stack in self._dump.stacks.values() for entry in stack.entries}
        wanted = stacks.addresses_by_module(e for e in entries if isinstance(e, NativeFrame))
        return [
            functools.partial(self._symbolizer.resolve, module, wanted[module])
            for module in sorted(wanted, key=lambda module: -len(wanted[module]))
            if not self._symbolizer.is_cached(module, wanted[module])
        ]

    def prepare(self, wanted: Iterable[Stack]) -> None:
        """Looks up many stacks at once, which takes one pass over each module."""
        entries = {entry for stack in wanted for entry in stack.entries}
        self._python_files |= {e.file.path: e.file for e in entries if isinstance(e, PythonFrame)}
        new = [e for e in entries if isinstance(e, NativeFrame) and e not in self._native]
        found = {
            module: self._symbolizer.resolve(module, sorted(addresses))
            for module, addresses in stacks.addresses_by_module(new).items()
        }
        for entry in new:
            address = stacks.file_address(entry)
            functions = found[entry.module][address] if entry.module and address is not None else ()
            self._native[entry] = stacks.native_frames(entry, functions)
            if entry.module and isinstance(entry.address, int):
                self._modules[basename(entry.module.path), entry.address] = entry.module

    def frames_of(self, stack: Stack) -> Frames:
        if id(stack) not in self._stacks:
            self.prepare([stack])
            self._stacks[id(stack)] = stack, stacks.expand(stack, self._native.__getitem__)
        return self._stacks[id(stack)][1]

    def module_of(self, frame: Frame) -> Module | None:
        return self._modules.get((frame.module or "", frame.address))

    def quoted(self, frames: Frames) -> Frames:
        """The same frames, each with the lines of source around it if those can be found."""
        return tuple(map(self._quoted, frames))

    def _quote(self, frame: Frame) -> Frame:
        if not (frame.file and frame.line):
            return frame
        if frame.language == "python" and (file := self._python_files.get(frame.file)):
            lines = self._sources.python(file, frame.line, folder=self._dump.process.folder)
        elif frame.owner != "runtime" and (module := self.module_of(frame)):
            built = self._symbolizer.files(module)
            lines = self._sources.native(
                frame.file, frame.line, built=built, function=frame.function
            )
        else:
            return frame
        return frame._replace(source=lines)
