"""Two threads take two locks in opposite orders."""

import threading

checking, savings = threading.Lock(), threading.Lock()
halfway = threading.Barrier(2, action=lambda: print("Transferring", flush=True))


def save():
    with checking:
        halfway.wait()
        with savings:
            pass


def withdraw():
    with savings:
        halfway.wait()
        with checking:
            pass


threading.Thread(target=withdraw, name="withdrawals").start()
save()
