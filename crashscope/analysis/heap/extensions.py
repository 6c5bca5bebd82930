"""Names the extension that is likeliest to have leaked references to Python objects."""

import itertools
import re
import sys

from crashscope.analysis.model import Finding
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import is_program_code
from crashscope.dump.model import Dump

_EXTENSION = re.compile(r"(?!lib|ld-|linux-)(\w+)\.so|(\w+)\.(?:cpython-.*|abi3\.so|(?:.*\.)?pyd)")
_MOST_NAMED = 3


def _extension(path: str) -> str | None:
    """The name that imports a module, unless it is no extension or is the standard library's."""
    found = _EXTENSION.fullmatch(basename(path))
    name = found and (found[1] or found[2])
    return None if name in sys.stdlib_module_names or "/lib-dynload/" in path else name


def _suspects(finding: Finding, dump: Dump) -> str:
    native = itertools.takewhile(lambda frame: frame.language == "native", finding.allocated)
    makers = [_extension(frame.module or "") for frame in native if is_program_code(frame)]
    if maker := next(filter(None, reversed(makers)), None):
        return f", most likely in {maker}, which made them"
    # The objects were passed to the extension, and nothing records that.
    paths = (*(module.path for module in dump.modules), *dump.other_modules)
    loaded = sorted({name for path in paths if (name := _extension(path))})
    source = " ".join(line.text for frame in finding.allocated for line in frame.source)
    words = set(re.findall(r"\w+", source))
    if nearby := [name for name in loaded if {name, name.lstrip("_")} & words]:
        return f", perhaps in {' or '.join(nearby[:_MOST_NAMED])}, which the code there uses"
    if 0 < len(loaded) <= _MOST_NAMED:
        return f", perhaps in {' or '.join(loaded)}, as no other extension is loaded"
    return " in native code that they were passed to"


def with_suspects(finding: Finding, dump: Dump) -> Finding:
    """The finding's frames should have their source."""
    verdict = f"; references to these objects were leaked{_suspects(finding, dump)}"
    return finding._replace(summary=finding.summary + verdict)
