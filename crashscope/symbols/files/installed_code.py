"""Tells installed code from the user's own, by the table that the native library uses too."""

import re

from crashscope.tables import rows


def _any_of(kind: str) -> str:
    parts = (
        re.escape(part).replace(r"\#", r"\d[\w.]*") for (part,) in rows("installed_code", kind)
    )
    return "|".join(parts)


_PACKAGES = re.compile(_any_of("PACKAGES"))
# A dump writes a home folder as "~", and the drive goes with it.
_STANDARD = re.compile(rf"{_any_of('STANDARD')}|^(?:~|\w:)/.*(?:{_any_of('STANDARD_ON_WINDOWS')})")


def is_installed(path: str) -> bool:
    """Whether a source file or a module lies in a folder of installed Python packages."""
    return bool(_PACKAGES.search(path.replace("\\", "/")))


def is_standard_library(path: str) -> bool:
    """Whether a Python source is part of the interpreter's own library."""
    return bool(_STANDARD.search(path)) and not is_installed(path)
