"""`deadline()`. A server enters one for every request, so this does as little as it can."""

import sys

from crashscope import library

# Long enough to stand for no limit, and short enough for the library's clock.
_LONGEST_SECONDS = 10**12


def milliseconds(seconds: float) -> int:
    if not seconds > 0:
        raise ValueError(f"a deadline must be a positive number of seconds, not {seconds!r}")
    return int(min(seconds, _LONGEST_SECONDS) * 1000) or 1


def _current_task() -> object | None:
    """The asyncio task or else the greenlet that is running, without importing either."""
    if (asyncio := sys.modules.get("asyncio.tasks")) and hasattr(asyncio, "current_task"):
        loop = asyncio.events._get_running_loop()
        if loop is not None and (task := asyncio.current_task(loop)) is not None:
            return task  # type: ignore[no-any-return]
    current = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return current() if current else None


class deadline:  # noqa: N801 (it is used like a function, as `contextlib.suppress` is)
    """If the block takes more than `seconds`, a dump shows where it is, and the block goes on.

    It belongs to the thread, asyncio task or greenlet that enters it, and works with `with` and
    `async with`. Until `install()` it does nothing.
    """

    __slots__ = ("_handle", "_milliseconds")

    def __init__(self, seconds: float) -> None:
        self._milliseconds = milliseconds(seconds)
        self._handle: int | None = None

    def __enter__(self) -> None:
        if self._handle is not None:
            raise RuntimeError("this deadline is running already; make one for each block")
        task = _current_task()
        address = 0 if task is None else id(task)
        self._handle = library.load().crashscope_python_deadline(self._milliseconds, address)

    def __exit__(self, *exception: object) -> None:
        library.load().crashscope_python_deadline_met(self._handle or 0)
        self._handle = None

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()
