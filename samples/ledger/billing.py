"""Crashes in the `ledger` extension. `make demo` builds that and runs this."""

import ledger

import crashscope


def settle(account: int, refund: int) -> None:
    ledger.close_account(account)
    ledger.post(account, refund)


crashscope.install()
crashscope.annotate(version="2.1")
ledger.open_account(7)
settle(7, refund=30)
