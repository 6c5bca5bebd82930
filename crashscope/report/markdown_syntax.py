"""Markdown in which a stranger's text stays text, cut to a budget.

Backslashes do not stop a tracker from turning `@name`, `#12` or a URL into a link, and a mention
sends mail. Only code does, so every word that is not plainly prose is set as code.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.report.redaction import shareable

# One very long C++ name or message must not use up the budget.
_LONGEST_LINE = 600
_PROSE = re.compile(r"\(?(?:[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*|[0-9][0-9.,]*)\)?[.,:;]?")
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_LIST_NUMBER = re.compile(r"[0-9]+[.)]")


def _clipped(text: str) -> str:
    return shareable(text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "...")


def _backticks_beyond(text: str, least: int) -> str:
    """A run of backticks that is longer than any in the text, which therefore cannot close it."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = _clipped(text).strip()
    ticks, space = _backticks_beyond(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}" if text else ""


def prose(sentence: str) -> str:
    """Sets as code what the sentence has between backticks, and each word that is not plain."""
    words = _WORD.findall(_clipped(sentence))
    if words and _LIST_NUMBER.fullmatch(words[0]):
        return code(sentence)
    runs = itertools.groupby(words, key=lambda word: _PROSE.fullmatch(word) is not None)
    return " ".join(" ".join(run) if plain else _as_code(" ".join(run)) for plain, run in runs)


def _as_code(words: str) -> str:
    bare = words.rstrip(".,:;") or words
    return code(re.sub("`([^`]+)`", r"\1", bare)) + words[len(bare) :]


def cost(text: str) -> int:
    """An upper bound on the length that a tracker counts: bytes, with the CRLF that
    browsers send.
    """
    return len(text.encode()) + text.count("\n")


class Passage(NamedTuple):
    """Lines that may be cut from the end, between an opening and a closing that may not."""

    lines: Sequence[str]
    opening: str = ""
    closing: str = ""
    cut_mark: str = "..."

    def whole(self) -> str:
        return self._around(self.lines)

    def within(self, budget: int) -> str:
        if cost(whole := self.whole()) <= budget:
            return whole
        budget -= cost(self._around([self.cut_mark]))
        totals = itertools.accumulate(cost(line + "\n") for line in self.lines)
        kept = self.lines[: sum(1 for _ in itertools.takewhile(budget.__ge__, totals))]
        return self._around([*kept, self.cut_mark]) if kept else ""

    def _around(self, lines: Sequence[str]) -> str:
        return self.opening + "\n".join(lines) + self.closing + "\n\n" if lines else ""

    def folded(self, summary: str) -> "Passage":
        return self._replace(
            opening=f"<details><summary>{summary}</summary>\n\n{self.opening}",
            closing=f"{self.closing}\n\n</details>",
        )


def verbatim(lines: Sequence[str]) -> Passage:
    fence = _backticks_beyond("\n".join(lines), 3)
    return Passage(lines, f"{fence}text\n", f"\n{fence}")


def fenced(lines: Sequence[str]) -> Passage:
    return verbatim([_clipped(line) for line in lines])


def share_out(passages: Sequence[Passage], budget: int) -> list[str]:
    """Fits passages into a budget. Small ones stay whole, and the large share the rest equally."""
    texts = [""] * len(passages)
    smallest_first = sorted(range(len(passages)), key=lambda index: cost(passages[index].whole()))
    for done, index in enumerate(smallest_first):
        texts[index] = passages[index].within(budget // (len(passages) - done))
        budget -= cost(texts[index])
    return texts
