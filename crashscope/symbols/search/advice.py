"""Says why a module has no source lines, and how to get them."""

import posixpath

from crashscope.dump.model import Module
from crashscope.symbols.files.installed_code import is_installed
from crashscope.symbols.files.safe import local_path
from crashscope.symbols.identity import Identity, examine, reason
from crashscope.symbols.search import vdso

SYSTEM_PREFIXES = ("/lib/", "/lib32/", "/lib64/", "/usr/lib", "/bin/", "/usr/bin/", "/usr/sbin/")
ANY_COPY = "pass --symbols with a file, folder or wheel of that build"


def no_identity(module: Module) -> str:
    return (
        f"The dump has no valid build ID or code hash for {module.path}, so no file can be matched "
        "to it. Link it with -Wl,--build-id."
    )


def no_binary(module: Module, wanted: Identity, asked_servers: bool) -> str:
    if module.path in vdso.NAMES:
        return f"{module.path} belongs to another kernel. For its names, symbolize there."
    fix = ANY_COPY
    if _is_system(module) and not asked_servers:
        fix = f"set DEBUGINFOD_URLS to its distribution's server, or {ANY_COPY}"
    elif is_installed(module.path):
        fix = f"install the same version of its package here, or {ANY_COPY}"
    return f"{module.path} ({wanted}) {_what_is_there(module, wanted)}. To get its symbols, {fix}."


def no_dwarf(module: Module, asked_servers: bool) -> str:
    name = posixpath.basename(module.path)
    if module.pdb:
        return f"{name} has its debug information in {module.pdb}, which crashscope cannot read."
    if _is_system(module):
        fix = "install its debug package" + ("" if asked_servers else " or set DEBUGINFOD_URLS")
    elif is_installed(module.path):
        fix = "pass --symbols with its debug file, which its maintainers may have"
    else:
        fix = "build it with -g, or pass --symbols with its debug file"
    return f"{name} has no debug information. For source lines, {fix}."


def _what_is_there(module: Module, wanted: Identity) -> str:
    try:
        found = examine(local_path(module.path))
    except (FileNotFoundError, NotADirectoryError):
        return "is not on this machine"
    except (OSError, ValueError) as error:
        return f"cannot be used: {reason(error)}"
    if found.identity == wanted or not found.identity:
        return "cannot be used: the file is cut short or holds no code"
    return "was rebuilt or replaced: the file there now does not match the dump, and is not used"


def _is_system(module: Module) -> bool:
    """Debian's own Python packages, in `/usr/lib/python3/dist-packages`, count as the system's."""
    return module.path.startswith(SYSTEM_PREFIXES) and "/site-packages/" not in module.path
