"""Tells a Jupyter notebook why its last kernel died.

A dump holds no source, and a cell is in no file. So each kernel keeps a log of its cells in
IPython's private folder, and removes it when it ends normally. A log that is still there belongs to
a kernel that is running or has died, and is removed once that death has been shown.
"""

import atexit
import contextlib
import json
import linecache
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from crashscope.dump import files
from crashscope.errors import CrashscopeError

if TYPE_CHECKING:
    from crashscope.analysis.model import Frames, Report

_LOG_LIFETIME_SECONDS = 7 * 24 * 3600  # of a kernel that was killed and left no dump


class _Kernel(NamedTuple):
    """The first line of a log. Each further line is a cell's number and its lines."""

    pid: int
    started: int
    notebook: str  # empty if the front end does not say


class _CellLog:
    """An AST transformer that changes nothing. IPython calls it just before a cell runs, and by
    then has the cell's number and the text that line numbers refer to.
    """

    def __init__(self, shell: Any, path: Path, kernel: _Kernel) -> None:
        self._shell, self._path, self._pid = shell, path, kernel.pid
        self._logged: set[tuple[str, int]] = set()
        path.unlink(missing_ok=True)
        path.touch(mode=0o600)
        self._append(kernel)
        atexit.register(self._remove)
        self.visit(None)

    def _append(self, entry: object) -> None:
        with contextlib.suppress(OSError), self._path.open("a") as log:  # the cell must still run
            print(json.dumps(entry), file=log)

    def _remove(self) -> None:
        if os.getpid() == self._pid:
            self._path.unlink(missing_ok=True)

    def visit(self, tree: object) -> object:
        for file, number in list(getattr(self._shell.compile, "_filename_map", {}).items()):
            if (file, number) not in self._logged:
                self._logged.add((file, number))
                self._append([number, linecache.getlines(file)])
        return tree


def watch_kernel(dump_path: str) -> None:
    """Does nothing outside a kernel, or a second time."""
    shell = sys.modules["IPython"].get_ipython()
    if not hasattr(shell, "kernel") or any(type(t) is _CellLog for t in shell.ast_transformers):
        return
    this = _Kernel(os.getpid(), int(time.time()), os.environ.get("JPY_SESSION_NAME", ""))
    folder = Path(shell.profile_dir.pid_dir)
    for log in folder.glob("crashscope-*.cells"):
        # Another kernel may be writing or removing it.
        with contextlib.suppress(OSError, ValueError, TypeError, ImportError, CrashscopeError):
            _show_death(log, this, dump_path)
    with contextlib.suppress(OSError):
        log = folder / f"crashscope-{this.pid}-{this.started}.cells"
        shell.ast_transformers.append(_CellLog(shell, log, this))


def _last_dumps(kernel: _Kernel, dump_path: str) -> Iterator[tuple[Path, "Report"]]:
    """Those of the kernel's dumps that tell how it ended."""
    from crashscope.dump.reader import read_dump
    from crashscope.pipeline import Pipeline

    for path in files.dumps(dump_path):
        if path.stat().st_mtime < kernel.started - 1:
            return
        dump = read_dump(path)
        if dump.process.pid == kernel.pid and (dump.kind == "crash" or files.is_snapshot(path)):
            yield path, Pipeline().report(dump)


def _show_death(log: Path, this: _Kernel, dump_path: str) -> None:
    import psutil  # type: ignore[import-untyped]  # ipykernel needs it too

    header, *entries = log.read_text().splitlines()
    kernel = _Kernel(*json.loads(header))
    if kernel.pid != this.pid and psutil.pid_exists(kernel.pid):
        return
    is_this_notebooks = kernel.notebook == this.notebook or not (kernel.notebook and this.notebook)
    for path, report in _last_dumps(kernel, dump_path) if is_this_notebooks else ():
        if report.diagnosis:
            log.unlink()
            _print(path, report, dict(map(json.loads, entries)))
            return
    if time.time() - log.stat().st_mtime > _LOG_LIFETIME_SECONDS:
        log.unlink()


def _as_cells(frames: "Frames", cells: dict[int, list[str]]) -> "Frames":
    """Quotes the cells, and ends the stack at the outermost, as IPython's tracebacks do."""
    from crashscope.dump.model import cell_path
    from crashscope.symbols.source import excerpt

    sources: dict[str | None, list[str]] = {cell_path(n): lines for n, lines in cells.items()}
    last = max((n for n, frame in enumerate(frames) if frame.file in sources), default=len(frames))
    return tuple(
        f._replace(source=excerpt(sources[f.file], f.line or 0)) if f.file in sources else f
        for f in frames[: last + 1]
    )


def _print(path: Path, report: "Report", cells: dict[int, list[str]]) -> None:
    from crashscope.report.plain import printable
    from crashscope.report.text import render

    threads = tuple(each._replace(frames=_as_cells(each.frames, cells)) for each in report.threads)
    opening = f"crashscope: this notebook's last kernel died, and left the dump {path}"
    body = render(report._replace(threads=threads), colour=True)
    print(printable(opening), body, sep="\n\n", file=sys.stderr)
