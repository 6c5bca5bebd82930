"""The shortcut that spares Linux the import of platformdirs gives the folders that it would."""

import platformdirs
import pytest

from crashscope.symbols.files.user_folders import user_folder


@pytest.mark.parametrize("value", [None, "", "/var/kept here"])
@pytest.mark.parametrize("kind", ["cache", "data"])
def test_agrees_with_platformdirs(monkeypatch, kind, value):
    variable = f"XDG_{kind.upper()}_HOME"
    monkeypatch.delenv(variable)
    if value is not None:
        monkeypatch.setenv(variable, value)
    assert user_folder(kind) == getattr(platformdirs, f"user_{kind}_path")("crashscope")
