import base64
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from crashscope.symbols.cache import file_cache
from crashscope.symbols.identity import module_of
from crashscope.symbols.search.locate import Locator
from tests.sharing.terminal import shown_on_terminal
from tests.support import missing, run, tool, write
from tests.symbols.builds import NO_BUILD_ID, age, elsewhere, has_dwarf, isolate, library, split

FIND_EACH = """
import sys
from crashscope.dump.model import Module
from crashscope.symbols.search.locate import Locator
for build_id in sys.argv[1:]:
    print(*Locator().find(Module("/app/libsum.so", 0, 0, 0, build_id)), sep="\\n")
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        with suppress(OSError):
            self.server.answer(self)

    def send(self, content, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    isolate(monkeypatch, tmp_path_factory.mktemp("user"))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("DEBUGINFOD_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "0")  # however long a busy machine takes


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return library(tmp_path_factory.mktemp("build"))


@pytest.fixture
def server(monkeypatch, binary):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda request: request.send(binary.read_bytes())
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url + "/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def refusing_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def failure(binary):
    files = Locator().find(elsewhere(binary))
    assert files[:2] == (None, None)
    assert [path for path in file_cache.path_of("").iterdir() if path.suffix != ".miss"] == []
    return files.notes[0]


def test_real_server(tmp_path):
    isolated = [tool("unshare"), "--map-root-user", "--net"]
    tool("debuginfod"), tool("ip")
    if run([*isolated, "true"]).returncode:
        missing("network namespaces")
    binary = library(tmp_path / "served")
    debug, build_id = split(binary), module_of(binary).build_id
    age(debug, 5000)
    session = [sys.executable, Path(__file__).with_name("debuginfod_session.py"), binary.parent]
    client = [sys.executable, "-c", FIND_EACH, build_id, "ab" * 20]
    done = run([*isolated, *session, build_id, *client], timeout=None)
    assert done.returncode == 0, done.stderr
    got_binary, got_debug, no_notes, _, _, notes = done.stdout.splitlines()
    assert Path(got_binary).read_bytes() == binary.read_bytes()
    assert Path(got_debug).read_bytes() == debug.read_bytes()
    assert Path(got_debug).stat().st_mtime == int(debug.stat().st_mtime) + 1
    assert no_notes == "()"
    assert "debuginfod: not found" in notes


def test_downloads_once_and_sends_only_the_build_id(server, binary):
    module = elsewhere(binary, "/app/../x?y#z")
    assert has_dwarf(Locator().find(module))
    assert has_dwarf(Locator().find(module))
    assert [r.path for r in server.requests] == [f"/buildid/{module.build_id}/debuginfo"]


def test_asks_nothing_needless(server, binary, tmp_path, monkeypatch):
    Locator().find(module_of(binary))
    Locator().find(elsewhere(library(tmp_path, NO_BUILD_ID)))
    Locator().find(elsewhere(binary)._replace(build_id="../../metrics?"))
    monkeypatch.setenv("DEBUGINFOD_URLS", " ")
    Locator().find(elsewhere(binary))
    assert server.requests == []


def test_miss_is_remembered_for_a_while_and_for_that_server(server, binary, monkeypatch):
    serve, server.answer = server.answer, lambda request: request.send(b"", 404)
    assert "not found" in failure(binary)
    server.answer = serve
    assert "not found" in failure(binary)
    assert len(server.requests) == 2
    for marker in file_cache.path_of("").iterdir():
        age(marker, 700)
    server.answer = lambda request: request.send(b"", 404)
    failure(binary)
    assert len(server.requests) == 4
    server.answer = serve
    monkeypatch.setenv("DEBUGINFOD_URLS", f"{server.url} {server.url}/other")
    assert has_dwarf(Locator().find(elsewhere(binary)))


def test_server_error_is_not_remembered(server, binary):
    serve, server.answer = server.answer, lambda request: request.send(b"", 503)
    assert "HTTP status 503" in failure(binary)
    server.answer = serve
    assert has_dwarf(Locator().find(elsewhere(binary)))


def test_wrong_or_cut_file_is_dropped(server, binary, tmp_path):
    other = library(tmp_path, factor=99)
    server.answer = lambda request: request.send(other.read_bytes())
    assert "not of this build" in failure(binary)
    server.answer = lambda request: request.send(binary.read_bytes(), **{"Content-Length": 99999})
    assert "request failed" in failure(binary)


def test_size_limit(server, binary, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", "1000")
    assert "larger than 1000 bytes" in failure(binary)


def test_silent_server_is_waited_for_once(binary, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        locator = Locator()
        for build_id in ("ab" * 20, "cd" * 20):
            (note,) = locator.find(elsewhere(binary)._replace(build_id=build_id)).notes
            assert "did not answer in time" in note
        silent.accept()[0].close()
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_trickling_server_is_given_up(server, binary, monkeypatch):
    def trickle(request):
        request.send(b"", **{"Content-Length": 1 << 20})
        while request.wfile.write(b"x"):
            time.sleep(0.05)

    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    server.answer = trickle
    assert "DEBUGINFOD_TIMEOUT" in failure(binary)


def test_next_server_is_tried(server, binary, monkeypatch, refusing_url):
    monkeypatch.setenv("DEBUGINFOD_URLS", f"ima:ignore nonsense {refusing_url} {server.url}")
    assert has_dwarf(Locator().find(elsewhere(binary)))


def test_note_names_servers_only_by_their_place(binary, server, monkeypatch, refusing_url):
    server.answer = lambda request: request.send(b"", 404)
    with_password = refusing_url.replace("//", "//me:hunter2@")
    monkeypatch.setenv("DEBUGINFOD_URLS", f"{with_password} {server.url}")
    assert failure(binary).endswith(
        "debuginfod server 1: cannot connect (Connection refused). debuginfod server 2: not found."
    )


def test_login_headers_and_redirect(server, binary, monkeypatch, tmp_path):
    def answer(request):
        if request.path == "/moved":
            request.send(binary.read_bytes())
        else:
            request.send(b"", 302, Location="/moved")

    server.answer = answer
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url.replace("//", "//me:p%40ss@"))
    monkeypatch.setenv("DEBUGINFOD_HEADERS_FILE", str(write(tmp_path / "h", "X-Team: blue\n")))
    assert has_dwarf(Locator().find(elsewhere(binary)))
    headers = server.requests[0].headers
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"me:p@ss"
    assert headers["X-Team"] == "blue"


def test_proxy(server, binary, monkeypatch, refusing_url):
    monkeypatch.setenv("DEBUGINFOD_URLS", refusing_url)
    monkeypatch.setenv("http_proxy", server.url)
    assert has_dwarf(Locator().find(elsewhere(binary)))
    assert server.requests[0].path.startswith(refusing_url)


def test_download_by_gdb_is_reused(binary, tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path))
    theirs = write(tmp_path / module_of(binary).build_id / "debuginfo", "")
    theirs.write_bytes(binary.read_bytes())
    assert Locator().find(elsewhere(binary)).debug == theirs


def test_progress_only_on_a_terminal(server, binary, tmp_path):
    command = [sys.executable, "-c", FIND_EACH, module_of(binary).build_id]
    assert run(command, env={"XDG_CACHE_HOME": str(tmp_path)}).stderr == ""

    def start(terminal):
        streams = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
        assert "Downloading" not in run(command, env={"TERM": "xterm"}, **streams).stdout

    assert b"Downloading libsum.so" in shown_on_terminal(start)
