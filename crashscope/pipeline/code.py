"""Decodes the faulting instruction and names variables.

The answers are cached with the module's other results, so that a second report of a crash imports
neither capstone nor pyelftools.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.instruction.model import Decoded, TraceTarget
from crashscope.analysis.model import Frame
from crashscope.analysis.ownership import module_owner
from crashscope.analysis.stacks import file_address
from crashscope.dump.model import Dump, Instruction, Module, NativeFrame
from crashscope.pipeline.variables import ask_dwarf
from crashscope.symbols.expressions import Argument, Names, Value
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.identity import read_headers
from crashscope.symbols.symbolizer import Symbolizer

if TYPE_CHECKING:
    from crashscope.symbols.dwarf.variables import VisibleVariables

# How many bytes before a call are read. A trace ends at the start of its basic block, which is
# rarely farther back.
_CODE_TRACED = 128


def _key(instruction: Instruction) -> str:
    """The part of a cache key that stands for an instruction.

    Its bytes come from the dump. With them in the key, a forged dump cannot change what the reports
    of other dumps say.
    """
    return f"{instruction.before.hex()} {instruction.code.hex()}"


class CodeInspector:
    """Answers the rules' questions about the machine code and the variables of one dump."""

    def __init__(
        self, dump: Dump, symbolizer: Symbolizer, module_of: Callable[[Frame], Module | None]
    ) -> None:
        self._dump, self._symbolizer, self._module_of = dump, symbolizer, module_of
        self._cpu = cpu_of(dump.process)
        # These choose the CPU model, so they are part of every key.
        self._machine = f"{dump.process.arch} {dump.process.os}"

    def decode(self) -> Decoded | None:
        """The instruction that faulted. There is none if the signal was sent."""
        cpu, instruction, signal = self._cpu, self._dump.instruction, self._dump.signal
        if not (cpu and instruction and signal) or signal.code <= 0:
            return None
        thread = max(self._dump.threads, key=lambda thread: thread.crashed, default=None)
        if not thread or not thread.stack.entries:
            return None
        entry = thread.stack.entries[0]
        if not isinstance(entry, NativeFrame):
            return cpu.decode(instruction)
        if entry.module is None or (offset := file_address(entry)) is None:
            return cpu.decode(instruction)
        placed = instruction._replace(address=offset)
        key = f"{self._machine} {offset} {_key(instruction)}"
        fields = self._symbolizer.cached(entry.module, "decoded", key, lambda: cpu.decode(placed))
        return Decoded.from_json(fields) if fields else None

    def names(self, frame: Frame, wanted: TraceTarget) -> Names:
        def find(module: Module, address: int, scope: "VisibleVariables") -> Names:
            from crashscope.symbols.dwarf.variables import VariableNamer

            instruction = self._instruction(frame, module, address)
            if not (self._cpu and instruction):
                return Names()
            entries = self._symbolizer.entries
            namer = VariableNamer(
                scope,
                lambda start: next(reversed(entries(module, start)), None),
                lambda slot: self._imported(module, slot),
            )
            traced = self._cpu.trace(instruction, wanted)
            names = namer.names(traced) if traced else Names()
            call = None if instruction.code else self._cpu.trace(instruction, None)
            return names._replace(callee=namer.names(call).callee) if call else names

        seen = self._dump.instruction
        code = _key(seen) if seen and frame.found_by == "context" else ""
        return Names(*self._query_dwarf(frame, f"names {wanted} {code}", find))

    def arguments(self, frame: Frame) -> list[Argument]:
        if frame.found_by != "context" or self._cpu is None:
            return []
        found = self._query_dwarf(
            frame, "arguments", lambda _module, _address, scope: scope.arguments()
        )
        arguments = (Argument(*fields) for fields in found)
        return [a for a in arguments if a.register < len(self._cpu.dwarf_registers) and a.width]

    def trace(self, frame: Frame, register: str) -> Value | None:
        module = self._module_of(frame)
        if not (module and self._cpu and frame.offset):
            return None
        instruction = self._instruction(frame, module, frame.offset)
        value = self._cpu.trace(instruction, register) if instruction else None
        return value if isinstance(value, Value) else None

    def texts(self, frame: Frame) -> tuple[list[str], bool]:
        def find(binary: Path) -> tuple[list[str], bool]:
            from crashscope.symbols.inference import texts_before_call

            return texts_before_call(binary, (frame.offset or 0) + 1, self.holds(frame, "/rustc/"))

        texts, never_returns = self._query_file(frame, f"texts {frame.offset}", find) or ([], False)
        return texts, never_returns

    def holds(self, frame: Frame, text: str) -> bool:
        def find(binary: Path) -> bool:
            from crashscope.symbols.inference import holds_text

            return holds_text(binary, text)

        return bool(self._query_file(frame, f"holds {text}", find))

    def _query_file(self, frame: Frame, question: str, find: Callable[[Path], Any]) -> Any:
        """Calls `find` with the binary of a frame's module, or returns its cached answer."""
        module = self._module_of(frame)
        if module is None:
            return None
        binary = self._symbolizer.files(module).binary
        try:
            return self._symbolizer.cached(
                module, "constants", question, lambda: binary and find(binary)
            )
        except OSError:
            return None

    def _instruction(self, frame: Frame, module: Module, address: int) -> Instruction | None:
        """The dump has the code of the crashed frame. That of a caller is read from its binary."""
        if frame.found_by == "context":
            return self._dump.instruction and self._dump.instruction._replace(address=address)
        if not (binary := self._symbolizer.files(module).binary):
            return None
        with open_regular(binary) as stream:
            before = read_headers(stream).code_before(address + 1, _CODE_TRACED)
        return Instruction(address + 1, b"", before)

    def _imported(self, module: Module, slot: int) -> str | None:
        from crashscope.symbols.inference import imported_at

        binary = self._symbolizer.files(module).binary
        return imported_at(binary, slot) if binary else None

    def _query_dwarf(
        self, frame: Frame, question: str, find: Callable[[Module, int, "VisibleVariables"], Any]
    ) -> Any:
        """As `ask_dwarf`, for a frame. Without an answer it gives an empty tuple."""
        module, address = self._module_of(frame), frame.offset
        if module is None or address is None or frame.name_origin != "dwarf":
            return ()
        if module_owner(module.path) == "runtime":  # its variables mean nothing to the reader
            return ()

        # The dump's registers are the innermost frame's. A leaf routine leaves its caller's frame
        # pointer in place, but has a canonical frame address of its own.
        registers = dict(self._dump.registers)
        if frame.found_by != "context":
            registers.pop("cfa", None)
        layout = self._cpu.frame_layout(registers) if self._cpu else {}
        found = ask_dwarf(
            self._symbolizer,
            module,
            address,
            layout,
            f"{self._machine} {question}",
            lambda scope: find(module, address, scope),
        )
        return found or ()
