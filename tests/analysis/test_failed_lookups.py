"""A failure to name a variable costs one report its names, and is never cached."""

import pytest
from elftools.common.exceptions import DWARFError

import crashscope
from crashscope.symbols.dwarf.variables import VariableNamer
from tests.released.files import DUMPS, STORE
from tests.symbols.builds import isolate


def summary():
    return crashscope.symbolize(DUMPS / "null.txt", symbols=[STORE]).diagnosis.summary


def fail_with(patch, error):
    def names(*_):
        raise error

    patch.setattr(VariableNamer, "names", names)


@pytest.mark.parametrize("error", [OSError(24, "Too many open files"), DWARFError("bad form")])
def test_the_next_report_has_the_names(monkeypatch, tmp_path, error):
    isolate(monkeypatch, tmp_path)
    with monkeypatch.context() as patch:
        fail_with(patch, error)
        assert summary() == "read through a NULL pointer (offset 0x8)"
    assert "`order->total`" in summary()


def test_an_error_that_no_file_causes_is_not_hidden(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    fail_with(monkeypatch, NameError("a bug"))
    with pytest.raises(NameError):
        summary()
