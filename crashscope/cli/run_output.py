"""What `crashscope run` writes for `--format` and `-o`: all its reports, once it has ended."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from crashscope.analysis.model import Report
from crashscope.cli.output import check_overwrite, write_file
from crashscope.cli.reporting import implied_format, rendered
from crashscope.cli.streams import STANDARD, write_result
from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable


class RunOutput:
    """Made before the program starts, so that a long run is not wasted on a bad path."""

    def __init__(
        self,
        format_name: str | None,
        path: Path | None,
        formats: Sequence[str],
        inputs: Sequence[Path],
    ) -> None:
        self.reports: list[Report] = []
        self._format = format_name or implied_format(path)
        self._path = path and Path(str(path).replace("%p", str(os.getpid())))
        if self._format not in formats:
            raise click.UsageError(
                f"`run` writes {', '.join(formats)}; `symbolize` writes {self._format}"
            )
        if self._path and self._path != STANDARD:
            check_overwrite(self._path, Path(os.devnull), inputs)
            if not os.access(self._path if self._path.exists() else self._path.parent, os.W_OK):
                raise CrashscopeError(
                    f"cannot write {self._path}: no such folder, or no permission"
                )

    @property
    def replaces_text(self) -> bool:
        """Without a file, the reports take the place of the text on standard error."""
        return not self._path and self._format != "text"

    def finish(self, say: Callable[[str], None]) -> bool:
        """Writes the reports, and returns whether it could. The program's status must survive."""
        try:
            self._write(say)
        except CrashscopeError as error:
            say(f"crashscope: {printable(str(error))}")
            return False
        return True

    def _write(self, say: Callable[[str], None]) -> None:
        pieces = rendered(self.reports, len(self.reports), self._format, {})
        if self._path == STANDARD:
            write_result(pieces)
        elif self._path:
            write_file(pieces, self._path)
        elif self.replaces_text and (text := "".join(map(str, pieces))):
            say(text.rstrip())
