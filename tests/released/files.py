"""Where the dumps and the symbol store of version 0.1.0 are kept."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "format-1"
DUMPS, SOURCES, STORE = _FOLDER / "dumps", _FOLDER / "sources", _FOLDER / "store"
