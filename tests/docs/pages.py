"""The manual's pages, and the parts of them that can be checked."""

import re

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("samples/*/README.md")]
FENCED = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = FENCED.findall(page.read_text())
    return [text for _, language, text in found if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())


def command_lines(page):
    """Each line of a shell block, and each code span, that runs crashscope."""
    lines = [line for text in blocks(page, "", "sh", "console") for line in text.splitlines()]
    lines += re.findall(r"`([^`\n]+)`", prose(page))
    commands = (line.strip().removeprefix("$ ") for line in lines)
    return [line for line in commands if re.search(r"(^|\| )crashscope [a-z]+( |$)", line)]
