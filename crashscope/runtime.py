"""What a watched program calls."""

import os
import sys

from crashscope import library, workers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal, TypeAlias

    StrPath: TypeAlias = str | os.PathLike[str]
    HeapLevel: TypeAlias = Literal["off", "recent", "track", "check", "strict"]

DEFAULT_PATH = library.DEFAULT_PATH
_RUN_PATH_VARIABLE = "CRASHSCOPE_DUMP"


class _Unchanged:
    """Stands for a setting that a call does not name."""

    def __repr__(self) -> str:
        return "<unchanged>"


_UNCHANGED = _Unchanged()
_KEEP = -1  # CRASHSCOPE_KEEP in crashscope.h


def install(
    path: "StrPath | _Unchanged" = _UNCHANGED,
    *,
    heap: "HeapLevel | _Unchanged" = _UNCHANGED,
    hang_timeout: float | _Unchanged | None = _UNCHANGED,
    memory_limit: int | str | _Unchanged | None = _UNCHANGED,
    packages: "Iterable[str]" = (),
) -> None:
    """From now on, a crash of this process or of its multiprocessing workers leaves a dump.

    `path` ("core.txt") is never overwritten, as later dumps are numbered; "-" is standard error.
    `heap` ("recent") says how much to record about allocations. With `hang_timeout` (None), that
    many seconds without `heartbeat()` leave a dump too, and the program goes on. Near
    `memory_limit` (None: the cgroup's or the machine's), such as "4G", a dump is kept up to date in
    case the process is killed. `packages` adds installed packages that are your own code. A later
    call changes only the settings that it names.
    """
    level, timeout, name = _level_number(heap), _timeout_seconds(hang_timeout), _file_name(path)
    limit = _limit_bytes(memory_limit)
    # Worked out now, so that what this allocates is not recorded.
    named: dict[str, object] = {}
    if name or not workers.settings:
        named["path"] = _lasting_path(name)
    if level != _KEEP:
        named["heap"] = "track" if heap in ("check", "strict") else heap  # a worker loads us late
    if timeout != _KEEP:
        named["hang_timeout"] = hang_timeout
    if limit != _KEEP:
        named["memory_limit"] = memory_limit
    if names := _package_list(packages):
        library.check(library.load().crashscope_python_packages(names.encode()))
        named["packages"] = sorted({*workers.settings.get("packages", ()), *names.split(",")})
    _tell_entry_point()
    make_folder_for(name or "")
    encoded = None if name is None else os.fsencode(name)
    library.check(library.load().crashscope_install(encoded, level, timeout))
    if limit != _KEEP:
        library.load().crashscope_set_memory_limit(limit)
    workers.follow(named)
    if "ipykernel" in sys.modules and "IPython" in sys.modules:
        from crashscope.notebook import watch_kernel

        watch_kernel(workers.settings["path"])


def make_folder_for(path: str) -> None:
    """A failure is no error, since a dump that cannot go to its place goes elsewhere."""
    folder, name = os.path.split(path)
    if folder and name:
        try:  # noqa: SIM105 (a watched program need not have imported contextlib)
            os.makedirs(folder, exist_ok=True)
        except OSError:
            pass


def _package_list(packages: "Iterable[str]") -> str:
    if packages == ():
        return ""
    from crashscope.packages import package_list

    return package_list(packages)


def _tell_entry_point() -> None:
    """The library works out the application's package from how the processes were started."""
    own = b"".join(os.fsencode(word) + b"\0" for word in sys.orig_argv)
    if own not in workers.commands:
        workers.commands.append(own)
    for command in workers.commands:
        library.load().crashscope_python_command(command, command != own)


def _level_number(heap: "HeapLevel | _Unchanged") -> int:
    if isinstance(heap, _Unchanged):
        return _KEEP
    if heap not in library.HEAP_LEVELS:
        raise ValueError(f"heap must be one of {', '.join(library.HEAP_LEVELS)}, not {heap!r}")
    return library.HEAP_LEVELS.index(heap)


def _timeout_seconds(hang_timeout: float | _Unchanged | None) -> float:
    if isinstance(hang_timeout, _Unchanged):
        return _KEEP
    if hang_timeout is not None and not hang_timeout > 0:
        raise ValueError(f"hang_timeout must be a positive number of seconds, not {hang_timeout!r}")
    return hang_timeout or 0


def _limit_bytes(memory_limit: int | str | _Unchanged | None) -> int:
    if isinstance(memory_limit, _Unchanged):
        return _KEEP
    from crashscope.sizes import parse_size

    return 0 if memory_limit is None else parse_size(memory_limit)


def _file_name(path: "StrPath | _Unchanged") -> str | None:
    """None leaves the path as it is. Under `crashscope run`, so does the default name."""
    if isinstance(path, _Unchanged):
        return None
    name = os.fspath(path)
    if "\0" in name:
        raise ValueError("path must not hold a NUL character")
    if name == DEFAULT_PATH and _RUN_PATH_VARIABLE in os.environ:
        return None
    return os.path.join(name, DEFAULT_PATH) if os.path.isdir(name) else name


def _lasting_path(name: str | None) -> str:
    path = name or os.environ.get(_RUN_PATH_VARIABLE, DEFAULT_PATH)
    try:
        return path if path == "-" else os.path.abspath(path)
    except FileNotFoundError:  # the working folder was deleted
        return path


def uninstall() -> None:
    """Gives the signals back to the program. Under `crashscope run` the handler stays."""
    library.load().crashscope_uninstall()
    workers.stop_following()


def annotate(**notes: object) -> None:
    """Sets notes that later dumps carry, as `str()` gives them. None removes a note."""
    for key, value in notes.items():
        text = None if value is None else str(value).replace("\0", "\\0")
        encoded = None if text is None else text.encode(errors="backslashreplace")
        library.check(library.load().crashscope_annotate(key.encode(), encoded))
        workers.annotations[key] = text
        if text is None:
            del workers.annotations[key]


def heartbeat() -> None:
    """Restarts the hang timeout."""
    library.load().crashscope_heartbeat()


def write_dump() -> str:
    """Dumps every thread now, carries on, and returns the dump's path ("-": standard error)."""
    import ctypes

    path = ctypes.create_string_buffer(4096)
    library.check(library.load().crashscope_write_dump(path, len(path)))
    return os.fsdecode(path.value).replace("/", os.sep)
