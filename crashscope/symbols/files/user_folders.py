"""Where crashscope keeps files for the user."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    """Holds what can be made or fetched again."""
    if sys.platform == "linux":
        return xdg_folder("XDG_CACHE_HOME", "~/.cache") / "crashscope"
    import platformdirs

    return platformdirs.user_cache_path("crashscope", appauthor=False)


def data_folder() -> Path:
    """Holds what may be the only copy."""
    if sys.platform == "linux":
        return xdg_folder("XDG_DATA_HOME", "~/.local/share") / "crashscope"
    import platformdirs

    return platformdirs.user_data_path("crashscope", appauthor=False)


def xdg_folder(variable: str, default: str) -> Path:
    """Importing platformdirs for this would add a tenth to a cached report."""
    folder = os.environ.get(variable, "")
    return Path(folder if os.path.isabs(folder) else os.path.expanduser(default))
