"""Gives the build backend the console entry point, whose name depends on the system.

On Linux the name `crashscope` belongs to crashscope/launch/command.sh, which starts this one.
"""

import sys
from collections.abc import Mapping


def dynamic_metadata(
    settings: Mapping[str, object], project: Mapping[str, object]
) -> dict[str, dict[str, str]]:
    name = "crashscope" if sys.platform == "win32" else "crashscope-python"
    return {"scripts": {name: "crashscope.cli:main"}}
