"""Makes the text of a report safe to pass on to other people."""

import os
import re
from functools import cache

from crashscope.dump.scan import HEADER
from crashscope.report.plain import printable
from crashscope.symbols.files.safe import invokers_home


def without_home(text: str) -> str:
    """Writes the home folder as `~`, as a dump does.

    Debug information and notes name local files, which would give away the user's name.
    """
    for mark, folder in (("~", os.path.expanduser("~")), ("~user", invokers_home())):
        for home in _spellings(folder) if folder else ():
            if home in text:
                text = re.sub(rf"(?<![\w/.-]){re.escape(home)}(?![\w-])", mark, text)
    return text


@cache
def _spellings(folder: str) -> list[str]:
    """The folder as it is named and with links resolved, since a compiler may record either.

    The longer comes first, because it may contain the other.
    """
    paths = {path.rstrip("/\\") for path in (folder, os.path.realpath(folder))}
    return sorted(filter(None, paths), key=len, reverse=True)


def shareable(text: str) -> str:
    """Prepares text that will stand beside the raw dump in a file for other people.

    That file may be read as a dump again, so a look-alike hyphen keeps any message from passing for
    the header of a second dump.
    """
    return printable(without_home(text)).replace(
        f"{HEADER} ", HEADER.replace("-", "\N{HYPHEN}") + " "
    )
