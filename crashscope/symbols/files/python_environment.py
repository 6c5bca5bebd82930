"""The current Python environment, which may hold the same packages as the one that crashed."""

import os
import sys


def environment_folders() -> list[str]:
    """Folders below which a dump's file may lie: the interpreter's, and the activated one's."""
    folders = [*sys.path, sys.prefix, sys.base_prefix]
    # crashscope may be installed as a tool, apart from the environment that the user works in.
    folders += [os.environ.get(variable, "") for variable in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    return [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
