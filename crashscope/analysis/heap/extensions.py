"""Names the extension that is likeliest to have leaked references to Python objects."""

import re
import sys
from collections.abc import Iterable

from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Finding, Frame
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import is_program_code
from crashscope.dump.model import Dump

_EXTENSION = re.compile(r"(?!lib|ld-|linux-)(\w+)\.so|(\w+)\.(?:cpython-.*|abi3\.so|(?:.*\.)?pyd)")
_PACKAGE = re.compile(r"-packages[/\\]((?:\w+[/\\])+)[^/\\]+$")
_MOST_NAMED = 3


def _extension(path: str) -> str | None:
    """The name that imports a module, unless it is no extension or is the standard library's."""
    found = _EXTENSION.fullmatch(basename(path))
    name = found and (found[1] or found[2])
    if name and (package := _PACKAGE.search(path)):
        return re.sub(r"[/\\]", ".", package[1]) + name
    return None if name in sys.stdlib_module_names or "/lib-dynload/" in path else name


def _suspects(finding: Finding, dump: Dump) -> str:
    paths = {name: name for name in dump.other_modules}
    paths |= {basename(module.path): module.path for module in dump.modules}

    def among(frames: Iterable[Frame]) -> list[str]:
        modules = (paths.get(frame.module or "", "") for frame in frames if is_program_code(frame))
        return list(filter(None, map(_extension, modules)))

    if makers := among(native_top(finding.allocated)):
        return f", most likely in {makers[-1]}, which made them"
    if callers := among(finding.allocated):
        return f", perhaps in {callers[0]}, which was running when they were made"
    # The objects were passed to the extension, and nothing records that.
    loaded = sorted(set(filter(None, map(_extension, paths.values()))))
    source = " ".join(line.text for frame in finding.allocated for line in frame.source)
    words = set(re.findall(r"\w+", source))
    if nearby := [name for name in loaded if {name.lstrip("_"), *name.split(".")} & words]:
        return f", perhaps in {' or '.join(nearby[:_MOST_NAMED])}, which the code there uses"
    if 0 < len(loaded) <= _MOST_NAMED:
        return f", perhaps in {' or '.join(loaded)}, as no other extension is loaded"
    return " in native code that they were passed to"


def with_suspects(finding: Finding, dump: Dump) -> Finding:
    """The finding's frames should have their source."""
    verdict = f"; references to these objects were leaked{_suspects(finding, dump)}"
    return finding._replace(summary=finding.summary + verdict)
