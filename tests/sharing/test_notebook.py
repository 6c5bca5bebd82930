"""A real Jupyter kernel crashes, and the next one tells why."""

import re
import time

import crashscope
from tests.support import ROOT, package

INSTALL = "import crashscope; crashscope.install()"
READER = """

import ctypes
def read(address):
    return ctypes.string_at(address)  # the password is hunter2
"""


def errors_of(client, code):
    messages = []
    reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok", reply["content"]
    text = "".join(m["content"]["text"] for m in messages if m["msg_type"] == "stream")
    return re.sub(r"\x1b\[\d+m", "", text)


def test_the_next_kernel_shows_the_crash_once(tmp_path, monkeypatch):
    package("ipykernel")
    for name in "IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    manager, client = package("jupyter_client.manager").start_new_kernel(120, cwd=tmp_path)
    try:
        assert errors_of(client, READER) == errors_of(client, INSTALL) == ""
        client.execute("width = 8\nread(width)")
        while manager.is_alive():
            time.sleep(0.05)
        manager.restart_kernel(now=True)
        client.wait_for_ready(120)
        shown = errors_of(client, INSTALL)
        logs = list(tmp_path.rglob("*.cells"))
        assert errors_of(client, INSTALL) == ""
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "last kernel died" in shown
    assert "in read (Cell In[1]:3)" in shown
    assert "> 3      return ctypes.string_at(address)" in shown
    assert "Cell In[3]:2" in shown
    assert "interactiveshell" not in shown.partition("other thread")[0]
    assert [log.stat().st_mode & 0o777 for log in logs] == [0o600]
    (dump,) = crashscope.dumps(tmp_path)
    assert "hunter2" not in dump.read_text()
    assert crashscope.symbolize(dump).blame.frame.file == "Cell In[1]"
