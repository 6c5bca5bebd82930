"""Stacks as lines of text, and the `Pen` that escapes and styles every line of a text report."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crashscope.analysis.model import Frame, Frames
from crashscope.analysis.names import location, short_module
from crashscope.analysis.ownership import first_python_frame, is_program_code, python_author
from crashscope.report.captions import display_name, remarks
from crashscope.report.folding import Fold, Row, fold
from crashscope.report.plain import printable

# The columns of names and places are capped, so that one long name does not widen every line.
_WIDEST_NAME = 60
_WIDEST_PLACE = 40
_WIDEST_SOURCE = 160


class Pen(NamedTuple):
    """The options of a text report. Calling it prepares a piece of text for the terminal."""

    verbose: bool = False
    colour: bool = False

    def __call__(self, text: str, **style: Any) -> str:
        """Makes text safe for a terminal, and styles it with the arguments of `click.style`."""
        text = printable(text)
        if not (self.colour and style and text):
            return text
        import click

        return click.style(text, **style)


def _source_lines(frame: Frame, context: int, pen: Pen) -> Iterator[str]:
    """The frame's line with up to `context` lines on each side, stopping at blank ones."""
    near = [line for line in frame.source if abs(line.number - (frame.line or 0)) <= context]
    runs = (list(run) for _, run in itertools.groupby(near, lambda line: bool(line.text.strip())))
    near = next((run for run in runs if any(line.number == frame.line for line in run)), [])
    texts = [printable(line.text.expandtabs(4)) for line in near]
    # None of these lines is blank, so this dedents them without the cost of importing textwrap.
    indent = min((len(text) - len(text.lstrip(" ")) for text in texts), default=0)
    for line, text in zip(near, (text[indent:] for text in texts), strict=True):
        text = text if len(text) <= _WIDEST_SOURCE else text[:_WIDEST_SOURCE] + "..."
        number = f"{line.number:>{len(str(near[-1].number))}}"
        if line.number == frame.line:
            yield f"      {pen('>', fg='red', bold=True)} {number}  {pen(text)}"
        else:
            yield "        " + pen(f"{number}  {text}", dim=True)


def _name(frame: Frame, pen: Pen) -> str:
    name = "??" if frame.module and not frame.function else display_name(frame, pen.verbose)
    # A long name loses its start, because the end of a qualified name says the most.
    return name if pen.verbose or len(name) <= _WIDEST_NAME else "..." + name[3 - _WIDEST_NAME :]


def _place(frame: Frame, pen: Pen) -> str:
    if not frame.file:
        return _module(frame, pen)
    if pen.verbose:
        return frame.file + (f":{frame.line}" if frame.line else "")
    return location(frame)


def _module(frame: Frame, pen: Pen) -> str:
    module = (frame.module or "") if pen.verbose else short_module(frame.module or "")
    if module and frame.offset is not None and (pen.verbose or not frame.line):
        module += f"+{frame.offset:#x}"
    return module


def _frame_line(frame: Frame, widths: tuple[int, int], pen: Pen) -> str:
    name, place = _name(frame, pen), _place(frame, pen)
    module = _module(frame, pen) if frame.file else ""
    notes = ", ".join(remarks(frame, pen.verbose))
    tail = "  ".join(filter(None, [module, notes and f"({notes})"]))
    tag = pen("Py", fg="green") if frame.language == "python" else pen("C ", fg="blue")
    columns = [
        pen(name, bold=frame.owner == "program") + " " * (widths[0] - len(name)),
        pen(place, fg="cyan") + " " * (widths[1] - len(place)),
        pen(tail, dim=True),
    ]
    return f"  {tag}  {'  '.join(filter(None, columns))}".rstrip()


def _without_idle_folds(rows: Sequence[Row]) -> Iterator[Row]:
    """Drops the folds that say only that Python called Python, or how the thread began."""
    for index, row in enumerate(rows):
        if isinstance(row, Fold) and row.kind == "hidden" and index:
            around = [*rows[index - 1 : index], *rows[index + 1 : index + 2]]
            if all(isinstance(other, Frame) and other.language == "python" for other in around):
                continue
            if index + 1 == len(rows):
                continue
        yield row


def stack_lines(
    frames: Frames, pen: Pen, *, quote: bool = True, is_waiting: bool = False
) -> list[str]:
    """A folded stack. `quote` adds source to the program's first frame and its first Python one."""
    rows = list(_without_idle_folds(fold(frames, pen.verbose, is_waiting)))
    shown = [row for row in rows if isinstance(row, Frame)]
    widths = (
        min(_WIDEST_NAME, max((len(_name(f, pen)) for f in shown), default=0)),
        min(_WIDEST_PLACE, max((len(_place(f, pen)) for f in shown), default=0)),
    )
    first = next((frame for frame in shown if is_program_code(frame) and frame.source), None)
    python = first_python_frame(frames)
    lines = []
    for row in rows:
        if isinstance(row, Fold):
            lines.append("      " + pen(f"... {row.text}", dim=bool(row.frames)))
            continue
        lines.append(_frame_line(row, widths, pen))
        if quote and (row is first or row is python or pen.verbose):
            library = row.language == "python" and python_author(row) == "other"
            lines += _source_lines(row, 2 if row is first and not library else 0, pen)
            first, python = (None if row is first else first), (None if row is python else python)
    return lines
