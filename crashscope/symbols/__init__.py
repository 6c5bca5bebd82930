"""Turns addresses into functions, files and lines.

`Symbolizer` is the way in. It finds a module's files with `search/`, reads them with `elf/`, `pe/`,
`dwarf/` and `inference/`, and keeps the results in `cache/`. A file is used only if its identity, a
build ID or a hash of its code, is the one in the dump.
"""
