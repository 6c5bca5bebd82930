"""A call on a thread of its own. `concurrent.futures` has this too, but is slow to import."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(threading.Thread, Generic[T]):
    """It starts at once."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__()
        self._work = work
        self._error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:  # noqa: BLE001 (`result` raises it again)
            self._error = error

    def result(self) -> T:
        """Waits for the call, and returns or raises what it did."""
        self.join()
        if self._error:
            raise self._error
        return self._value
