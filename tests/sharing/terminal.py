"""A pseudo-terminal for a command to write to."""

import os
import pty
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


def shown_on_terminal(start):
    """All that reaches the descriptor that `start` is given. It arrives in pieces of any size."""

    def read_to_the_end():
        shown = b""
        with suppress(OSError):  # how a terminal says that its last writer has gone
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
        return shown

    screen, terminal = pty.openpty()
    with ThreadPoolExecutor() as pool, open(terminal, "wb"):
        reading = pool.submit(read_to_the_end)
        start(terminal)
    return reading.result()
