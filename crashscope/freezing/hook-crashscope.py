"""PyInstaller runs this for an application that imports crashscope."""
# ruff: noqa: N999  (PyInstaller prescribes the name of this file)

from pathlib import Path

from crashscope import library

binaries = [(library.PATH, "crashscope/lib")]

# The tables, and the templates and scripts of the reports, for a call of `symbolize()`.
_package = Path(library.FOLDER).parent
datas = [
    (str(file), str("crashscope" / file.parent.relative_to(_package)))
    for folder in ("tables", "report")
    for file in (_package / folder).rglob("*")
    if file.is_file() and file.suffix not in (".py", ".pyc")
]
