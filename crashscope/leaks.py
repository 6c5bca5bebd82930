"""`leak_check()`: finds the memory that the body of a `with` statement allocates and loses."""

import ctypes
import gc
import io
import os
import tempfile
import warnings
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from crashscope import library
from crashscope.errors import CrashscopeError

if TYPE_CHECKING:
    from crashscope.analysis.model import Finding, Report
    from crashscope.dump.reader import Dumps


class _NativeCheck(ctypes.Structure):
    """The native library's `crashscope_leak_check`. `number` is 0 unless the check is open."""

    _fields_ = (
        ("number", ctypes.c_uint),
        ("lost_bytes", ctypes.c_size_t),
        ("lost_blocks", ctypes.c_size_t),
    )


def _collect() -> int:
    """Collects garbage, and returns the heap monitor's checkpoint from just before the last pass.

    Finalizers may make more garbage, so this repeats, but only a few times since they may do so for
    ever. A full collection also empties CPython's free lists.
    """
    for _ in range(5):
        checkpoint: int = library.load().crashscope_python_checkpoint()
        if not gc.collect():
            break
    return checkpoint


class LeakCheck:
    """What `leak_check()` returns. Its results can be read once the `with` block has ended."""

    def __init__(self, symbols: list[Path], suppressions: list[Path]) -> None:
        self._symbols, self._suppressions = symbols, suppressions
        self._native = ctypes.pointer(_NativeCheck())
        self._begin = library.load().crashscope_leak_check_begin
        self._end = library.load().crashscope_python_leak_check_end
        self._begin.restype = self._end.restype = ctypes.c_char_p
        self._dump: bytes | None = None
        self._report: Report | None = None

    def __enter__(self) -> "LeakCheck":
        if self._native.contents.number:
            raise CrashscopeError("this leak check is open already; call leak_check() for another")
        self._dump = self._report = None
        _collect()
        library.check(self._begin(self._native))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="crashscope-") as folder:
                path = Path(folder, "leaks.txt")
                encoded = os.fsencode(path)
                collected_at = _collect()
                library.check(self._end(self._native, encoded, collected_at))
                self._dump = path.read_bytes()
        except (CrashscopeError, OSError):
            if error is None:  # otherwise the body's own exception matters more
                raise
        finally:
            self._end(self._native, None, 0)

    def _read(self) -> "Dumps":
        from crashscope.dump.reader import Dumps

        if self._dump is None:
            raise CrashscopeError("a leak check has results only after its `with` block")
        return Dumps(io.BytesIO(self._dump))

    @property
    def report(self) -> "Report":
        """The full report. Its `heap` has all that the block left allocated, lost or not."""
        from crashscope.pipeline import Pipeline

        if self._report is None:
            pipeline = Pipeline(self._symbols, suppressions=self._suppressions)
            self._report = pipeline.report(self._read()[0])
        return self._report

    @property
    def findings(self) -> "tuple[Finding, ...]":
        """Lost memory, and descriptors left open, worst first."""
        # An assertion that there are none would otherwise pass in silence.
        for sentence in self.unchecked:
            warnings.warn(f"Not checked: {sentence}", RuntimeWarning, stacklevel=2)
        # Most checks find nothing, and then neither parsing nor symbols are needed.
        if self._read().record_names().isdisjoint(("leak", "descriptor", "misuse")):
            return ()
        return self.report.findings

    @property
    def unchecked(self) -> tuple[str, ...]:
        """What the check could not look at, and what to do about it. `findings` warns of it."""
        dumps = self._read()
        has_gaps = dumps.has_field("heap", "unchecked") or dumps.has_field("heap", "mapped")
        return self.report.unchecked if has_gaps else ()
