"""Tells code that a package manager installed from the user's own.

The native library makes the same judgement when it groups allocations, and the two must agree.
"""

_PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/")


def is_installed(path: str) -> bool:
    """Whether a source file or a module lies in a folder of installed Python packages."""
    path = path.replace("\\", "/")
    return any(folder in path for folder in _PACKAGE_FOLDERS)
