"""A worker process crashes, and the pool says only that it is broken."""

from concurrent.futures import ProcessPoolExecutor

import ledger

import crashscope


def pay_interest(account):
    ledger.post(account, 5)


if __name__ == "__main__":
    crashscope.install()
    with ProcessPoolExecutor(2) as pool:
        pool.submit(pay_interest, 7).result()
