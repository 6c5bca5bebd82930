"""`install()` where the package is in a zip file."""

import shutil
import signal
import sys
import zipapp

import pytest

import crashscope
from tests.support import ROOT, build, run, write

# The folders that `tempfile` would try are its own business, so the test takes them away there.
NOTHING_WRITABLE = "import tempfile; tempfile.tempdir = '/absent'"


@pytest.mark.parametrize("preamble", ["pass", NOTHING_WRITABLE])
def test_a_zipapp_leaves_a_dump(preamble, tmp_path):
    build(write(tmp_path / "fall.c", "void fall(int *slot) { *slot = 1; }"), "-shared", "-fPIC")
    unneeded = shutil.ignore_patterns("native", "__pycache__")
    shutil.copytree(ROOT / "crashscope", tmp_path / "app/crashscope", ignore=unneeded)
    script = f"""
        {preamble}
        import ctypes, os, crashscope
        before = os.listdir("/proc/self/fd")
        crashscope.install()
        assert ".pyz" in crashscope.__file__ and os.listdir("/proc/self/fd") == before
        ctypes.CDLL(os.path.abspath("fall")).fall(None)
    """
    write(tmp_path / "app/__main__.py", script)
    zipapp.create_archive(tmp_path / "app")
    (tmp_path / "tmp").mkdir()

    result = run([sys.executable, "app.pyz"], cwd=tmp_path, env={"TMPDIR": str(tmp_path / "tmp")})

    assert result.returncode == -signal.SIGSEGV, result.stderr
    assert not list((tmp_path / "tmp").iterdir())
    frames = crashscope.symbolize(tmp_path / "core.txt").threads[0].frames
    assert (frames[0].function, frames[0].line) == ("fall", 1)
    assert ("<module>", 6) in [(frame.function, frame.line) for frame in frames]
