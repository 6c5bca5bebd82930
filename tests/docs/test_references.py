"""What the manual names exists: pages, headings, commands and options."""

import re

import click

from crashscope.cli.commands import COMMANDS, group
from tests.docs.pages import PAGES, command_lines, each_of, prose

each_page = each_of(PAGES)

# Of compilers, linkers, pytest and the other programs that the manual speaks of.
FOREIGN = {
    "--crashscope",
    "--crashscope-dump",
    "--crashscope-timeout",
    "--gc-sections",
    "--alignment",
    "--gen-suppressions",
    "--leak-check",
    "--log-file",
    "--trace-children",
    "--xml",
    "--raw",
    "--app",
    "--pyargs",
    "--settings",
}


def anchors(page):
    titles = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def options_of(command):
    # Of a pair such as --children/--no-children, users need only the one that changes something.
    names = (name for each in command.params for name in each.secondary_opts or each.opts)
    own = {name for name in names if name[0] == "-"}
    return own.union(["--help"], *map(options_of, getattr(command, "commands", {}).values()))


OPTIONS = {name: options_of(group.get_command(click.Context(group), name)) for name in COMMANDS}


@each_page
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_options_exist(page):
    for line in command_lines(page):
        name, *words = re.search(r"crashscope ([^#|)]*)", line)[1].partition(" -- ")[0].split()
        named = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words))
        assert set(named) <= OPTIONS[name], line
    alone = re.findall(r"`(--[a-z][\w-]*)", prose(page))
    assert set(alone) <= FOREIGN.union(*OPTIONS.values())


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    known = set().union(*OPTIONS.values()) - {"--help"}
    assert [name for name in known if not re.search(rf"{name}\b", manual)] == []
