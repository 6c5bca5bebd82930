"""The tables that both the native library and the Python code judge by.

Each row is a call of a macro on a line of its own, such as `KIND(0x10, "text")`. C defines the
macros and includes the file. The arguments must be literals in both languages.
"""

import ast
import pkgutil
from typing import Any


def rows(table: str, kind: str) -> list[tuple[Any, ...]]:
    """The arguments of each row of this kind."""
    lines = (pkgutil.get_data(__name__, f"{table}.inc") or b"").decode().splitlines()
    calls = (line.removeprefix(kind) for line in lines if line.startswith(f"{kind}("))
    return [ast.literal_eval(f"{call.removesuffix(')')},)") for call in calls]
