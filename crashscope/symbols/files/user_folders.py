"""Where files are kept for the user, by the conventions of each system.

platformdirs defines these folders. Importing it adds 5% to a cached report, though, so on Linux
the one XDG rule that we need is applied directly. A test holds that shortcut to platformdirs.
"""

import os
import sys
from pathlib import Path
from typing import Literal

_XDG = {"cache": ("XDG_CACHE_HOME", "~/.cache"), "data": ("XDG_DATA_HOME", "~/.local/share")}


def user_folder(kind: Literal["cache", "data"], application: str = "crashscope") -> Path:
    """The cache holds what can be had again, and the data folder what may be the only copy."""
    if sys.platform == "linux":
        variable, default = _XDG[kind]
        base = os.environ.get(variable, "")
        return Path(base if os.path.isabs(base) else os.path.expanduser(default), application)
    import platformdirs

    folders = platformdirs.PlatformDirs(application, appauthor=False)
    return folders.user_cache_path if kind == "cache" else folders.user_data_path
