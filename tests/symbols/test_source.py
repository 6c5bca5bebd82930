import os
import zlib

import pytest

from crashscope.dump.model import PythonFile
from crashscope.errors import CrashscopeError
from crashscope.symbols.model import ModuleFiles
from crashscope.symbols.source import LARGEST_SOURCE, Sources
from tests.support import write
from tests.symbols.builds import age, library


def recorded(file, path=None):
    content = file.read_bytes()
    return PythonFile(path or str(file), len(content), zlib.crc32(content))


def texts(lines):
    return [line.text for line in lines]


def quote(sources, file, line=1, function="scale", built=None):
    built = built or ModuleFiles()
    return texts(sources.native(str(file), line, 0, built=built, function=function))


def test_context_stops_at_the_ends(tmp_path):
    file = recorded(write(tmp_path / "a.py", "a\nb\nc\nd\n"))
    assert Sources().python(file, 1) == ((1, "a"), (2, "b"), (3, "c"))
    assert texts(Sources().python(file, 4, 1)) == ["c", "d"]
    assert Sources().python(file, 5) == Sources().python(file, 0) == ()


def test_python_file_must_have_the_recorded_content(tmp_path):
    script = write(tmp_path / "a.py", "token = 1\n")
    file = recorded(script)
    assert Sources().python(PythonFile(file.path), 1) == ()
    assert Sources().python(file._replace(crc32=None), 1) == ()
    write(script, "token = 2\n")
    assert Sources().python(file, 1) == ()


def test_python_file_is_found_where_it_is_now(tmp_path, monkeypatch):
    script = write(tmp_path / "src/pkg/a.py", "x = 1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Sources().python(recorded(script, "~/src/pkg/a.py"), 1)
    assert Sources().python(recorded(script, "pkg/a.py"), 1, folder="~/src")
    installed = recorded(script, "/venv/site-packages/pkg/a.py")
    assert not Sources().python(installed, 1)
    assert Sources([tmp_path / "src"]).python(installed, 1)
    monkeypatch.syspath_prepend(tmp_path / "src")
    assert Sources().python(installed, 1)


@pytest.mark.parametrize(
    "content",
    [
        "#\n\x0c#\u2028\ns = 'é'\n".encode(),
        "\ufeff#\r\n#\r\ns = 'é'\r\n".encode(),
        "# coding: latin-1\n#\ns = 'é'".encode("latin-1"),
    ],
)
def test_python_lines_are_the_interpreters(tmp_path, content):
    (tmp_path / "a.py").write_bytes(content)
    assert texts(Sources().python(recorded(tmp_path / "a.py"), 3, 0)) == ["s = 'é'"]


def test_devices_and_huge_files_are_not_read(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    paths = [tmp_path / "fifo", tmp_path / "huge", "/dev/zero", "/proc/self/environ", "/a\0", "/"]
    for path in map(str, paths):
        for size in (0, 10, LARGEST_SOURCE, 1 << 40):
            assert Sources([tmp_path]).python(PythonFile(path, size, 0), 1) == ()
        assert quote(Sources([tmp_path]), path, function=None) == []


def test_source_edited_after_the_build_is_not_quoted(tmp_path):
    binary, source = library(tmp_path), tmp_path / "sum.c"
    built = ModuleFiles(binary, binary)
    assert quote(Sources(), source, 2, built=built) == ["    return x * 3 + 7;"]
    age(binary, 60)
    write(source, "// A new first line.\n" + source.read_text())
    sources = Sources()
    assert quote(sources, source, 2, built=built) == []
    assert f"{source} changed after it was compiled" in sources.notes()[0]
    assert quote(Sources([tmp_path]), source, 2, built=built)


def test_moved_tree_prefers_the_longest_match(tmp_path):
    write(tmp_path / "util.c", "scale at the top")
    write(tmp_path / "net/util.c", "scale in net")
    assert quote(Sources([tmp_path]), "/build/project/net/util.c") == ["scale in net"]
    assert quote(Sources([tmp_path]), "C:\\build\\net\\util.c") == ["scale in net"]
    assert quote(Sources([tmp_path]), "../util.c") == ["scale at the top"]


def test_namesake_from_another_project_is_not_quoted(tmp_path):
    write(tmp_path / "main.c", "int main(void) {}")
    sources = Sources([tmp_path])
    assert quote(sources, "/build/cpython/Modules/main.c", function="Py_RunMain") == []
    assert quote(sources, "/build/app/main.c", function="main") == ["int main(void) {}"]


def test_dependency_is_not_taken_for_the_crate_that_calls_it(tmp_path):
    write(tmp_path / "src/lib.rs", "fn load() {\n    json::parse();\n}")
    sources = Sources([tmp_path])
    assert quote(sources, "/cargo/json-1.0/src/lib.rs", 2, "json::parse") == []
    assert quote(sources, "/ci/app/src/lib.rs", 2, "app::load::{closure#0}")


@pytest.mark.parametrize(
    "function",
    [
        "bank::Ledger<std::pair<int, long> >::post(Entry const&) const",
        "(anonymous namespace)::post(int) [clone .cold]",
        "post(int)::{lambda(Entry)#1}::operator()(Entry) const",
        "post()::$_0::operator()() const",
        "post::operator<(Entry)",
        "void post<3>(int)",
        "post.constprop.0",
        None,
    ],
)
def test_decorated_names_are_recognised_in_a_moved_tree(tmp_path, function):
    write(tmp_path / "a.cpp", "void post() {}")
    assert quote(Sources([tmp_path]), "/build/a.cpp", function=function)


def test_relative_names_stay_inside_the_trees(tmp_path, monkeypatch):
    write(tmp_path / "sum.c", "scale")
    (tmp_path / "tree").mkdir()
    monkeypatch.chdir(tmp_path)
    assert quote(Sources(), "sum.c") == []
    assert quote(Sources([tmp_path / "tree"]), "../sum.c") == []


def test_native_text_in_any_encoding_and_length(tmp_path):
    (tmp_path / "a.c").write_bytes(b"\xef\xbb\xbfone\r\n\x0c// caf\xe9\r\n" + b"x" * 100_000)
    first, second, third = (quote(Sources(), tmp_path / "a.c", line)[0] for line in (1, 2, 3))
    assert (first, second) == ("one", "\x0c// caf\ufffd")
    assert len(third) < 500


def test_missing_tree_is_an_error(tmp_path):
    with pytest.raises(CrashscopeError, match="no such folder"):
        Sources([tmp_path / "absent"])
