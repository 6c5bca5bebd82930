"""Checks that the native library's includes run one way: `python tools/check_layers.py`.

A file may include only from its own layer and those below it. Within a layer, no folders may
include each other, directly or through others; nor may any files.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

NATIVE = Path(__file__).parent.parent / "crashscope/native"

# From the bottom. docs/architecture.md says what each holds.
LAYERS = (
    *("base", "arch", "os", "state", "target", "unwind", "cpython"),
    *("heap", "capture", "monitor", "entry"),
)


def includes(root: Path) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    """Each file with each that it includes. The build picks the headers that have no folder."""
    for path in sorted(root.rglob("*.[ch]")):
        for name in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.M):
            yield PurePosixPath(path.relative_to(root)), PurePosixPath(name)


def faults(root: Path) -> Iterator[str]:
    folders: dict[str, set[str]] = defaultdict(set)
    files: dict[str, set[str]] = defaultdict(set)
    for user, used in includes(root):
        if unknown := {user.parts[0], used.parts[0]} - set(LAYERS):
            yield f"{user}: {unknown.pop()} is no layer"
        elif LAYERS.index(used.parts[0]) > LAYERS.index(user.parts[0]):
            yield f"{user} includes {used}, which is in a higher layer"
        if user.parent != used.parent:
            folders[str(user.parent)].add(str(used.parent))
        # A source file and its header count as one.
        if user.with_suffix("") != used.with_suffix(""):
            files[str(user.with_suffix(""))].add(str(used.with_suffix("")))
    for graph in (folders, files):
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield f"these include each other: {' > '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(NATIVE)) or 0)
