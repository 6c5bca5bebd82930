"""The manual's pages, and the parts of them that can be checked."""

import re

import pytest

from tests.support import ROOT

PATTERNS = ("README.md", "CHANGELOG.md", "docs/**/*.md", "samples/**/README.md")
PAGES = [page for pattern in PATTERNS for page in sorted(ROOT.glob(pattern))]
FENCED = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


def each_of(pages):
    return pytest.mark.parametrize(
        "page", list(pages), ids=lambda page: str(page.relative_to(ROOT))
    )


def blocks(page, *languages):
    found = FENCED.findall(page.read_text())
    return [text for _, language, text in found if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())


def command_lines(page, languages=("", "sh", "console")):
    """Each line of a shell block, and each code span, that runs crashscope."""
    lines = [line for text in blocks(page, *languages) for line in text.splitlines()]
    lines += re.findall(r"`([^`\n]+)`", prose(page))
    commands = (line.strip().removeprefix("$ ") for line in lines)
    return [line for line in commands if re.search(r"(^|\| )crashscope [a-z]+( |$)", line)]
