"""Carries `install()` into the children that multiprocessing starts afresh.

A forked child has the handler already. For the others, each process object inherits a private
dictionary that is pickled to its child; unpickling our entry there installs. So nothing is patched
and the environment is unchanged.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

annotations: dict[str, str | None] = {}

# The arguments of install() that workers get; empty while nothing is installed.
settings: "dict[str, Any]" = {}

# The command lines of this process and of those whose worker it is, as the library takes them.
commands: list[bytes] = []


class _Carrier:
    def __reduce__(self) -> tuple[object, ...]:
        return _arrive, (settings, annotations, commands)


def _arrive(
    given: "dict[str, Any]", notes: dict[str, str | None], ancestors: list[bytes]
) -> _Carrier:
    from crashscope import library, runtime

    if given:
        library.load().crashscope_python_worker()
        commands.extend(ancestors)
        runtime.install(**given)
        runtime.annotate(**notes)
    return _Carrier()


def _attach() -> bool:
    current = getattr(sys.modules.get("multiprocessing.process"), "_current_process", None)
    if current is not None:
        current._config.setdefault("crashscope", _Carrier())
    return current is not None


class _ImportWatcher:
    """Finds no module, but sees multiprocessing being imported, which costs too much to do now."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name.startswith("multiprocessing."):
            _attach()


def follow(named: "dict[str, Any]") -> None:
    settings.update(named)
    if not _attach() and _ImportWatcher not in sys.meta_path:
        sys.meta_path.insert(0, _ImportWatcher)


def stop_following() -> None:
    settings.clear()
    if _ImportWatcher in sys.meta_path:
        sys.meta_path.remove(_ImportWatcher)
