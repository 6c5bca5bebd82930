"""A checksum of all the code whose results are cached, so that no result outlives a fix.

It covers whole stages, since a list of single modules would fall out of date as they change.
"""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from zlib import crc32

# Lookups, decoded instructions and names of variables are all computed within these.
STAGES = ("tables", "dump", "symbols", "analysis", "pipeline")
# The libraries that they use for it: the name to import, and the name of its distribution.
LIBRARIES = {
    "capstone": "capstone",
    "elftools": "pyelftools",
    "pycxxfilt": "pycxxfilt",
    "pydemumble": "pydemumble",
}


@cache
def code_version() -> str:
    checksum = crc32(ascii(_library_versions()).encode())
    package = Path(__file__).parents[2]
    for stage in STAGES:
        checksum = _add_folder(os.path.join(package, stage), checksum)
    return f"{checksum:08x}"


def _add_folder(folder: str, checksum: int) -> int:
    """Reads the content, because some package managers give every file the same time."""
    for name in sorted(os.listdir(folder)):
        if name.endswith((".py", ".pyc", ".inc")):
            with open(f"{folder}/{name}", "rb", buffering=0) as source:
                checksum = crc32(source.read(), checksum)
        elif "." not in name and name != "__pycache__" and os.path.isdir(f"{folder}/{name}"):
            checksum = _add_folder(f"{folder}/{name}", checksum)
    return checksum


def _library_versions() -> list[str]:
    """The names of the libraries' metadata folders, such as `capstone-5.0.6.dist-info`.

    Importing the libraries, or `importlib.metadata`, would take longer than a cached report.
    """
    specs = filter(None, map(find_spec, LIBRARIES))
    packages = (path for spec in specs for path in spec.submodule_search_locations or ())
    folders = filter(os.path.isdir, set(map(os.path.dirname, packages)))
    prefixes = tuple(f"{distribution}-" for distribution in LIBRARIES.values())
    return sorted(
        name for path in folders for name in os.listdir(path) if name.startswith(prefixes)
    )
