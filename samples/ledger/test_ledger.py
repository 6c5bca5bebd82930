"""One test leaks, and one crashes. Run them with `pytest --crashscope`."""

import ledger
import pytest


@pytest.mark.no_leaks
def test_reopening():
    for _ in range(100):
        ledger.open_account(7)


def test_unknown_account():
    ledger.post(8, 30)
