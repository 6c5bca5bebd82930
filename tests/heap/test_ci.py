"""What a C or C++ project needs in its CI: annotations, suppressions, formats and test runners."""

import json
import shlex

import pytest

import crashscope
from crashscope.errors import CrashscopeError
from crashscope.report import sarif, suppressions
from tests import support
from tests.heap.watching import variables, watch
from tests.support import CRASHSCOPE, build, marked_line, run, tool, write

LEAKY = """
    #include <cstdlib>
    #include <cstring>
    void *volatile sink;
    namespace shop {
    struct Cart { static void fill(int count); };
    void Cart::fill(int count) { sink = new char[count]; }
    }
    extern "C" void name() { sink = strdup("name"); }
    int main(int count, char **) {
        if (count == 1) return 0;
        if (count == 3) return ((volatile char *)malloc(13))[13]; // reads past
        shop::Cart::fill(10);
        name();
        sink = malloc(20); // lost
        sink = 0;
    }
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("ci") / "a shop.cpp", LEAKY)


@pytest.fixture(scope="module")
def leaky(source):
    return build(source, "-O0", output=source.with_name("shop"))


@pytest.fixture(scope="module")
def dump(leaky):
    watch(leaky.parent, "track", leaky, "leak")
    return crashscope.dumps(leaky.parent)[0]


def lost_sizes(dump, tmp_path, text):
    report = crashscope.symbolize(dump, suppressions=[write(tmp_path / "known.supp", text)])
    return {finding.bytes for finding in report.findings}


def entry(*lines, kind="Memcheck:Leak"):
    return "\n".join(["{", "a name", kind, *lines, "}", ""])


def test_leak_sanitizers_annotations(tmp_path, program):
    annotated = program("annotated.c", "-rdynamic", "-fPIE", "-pie")
    outcome = watch(tmp_path, "track", annotated, "annotations")
    assert [finding.bytes for finding in outcome.report.findings] == [7]  # of the other thread
    assert watch(tmp_path, "track", annotated, "check_twice").process.stdout == "0 1\n"
    assert run([annotated, "annotations"], env=variables(tmp_path, "recent")).returncode == 1


def test_a_program_that_only_probes_finds_no_sanitizer(tmp_path, program):
    probing = program("annotated.c", "-DPROBES", "-fPIE", "-pie")
    assert watch(tmp_path, "track", probing, "probe").process.returncode == 0


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (entry("fun:malloc", "fun:main"), {20}),
        (entry("match-leak-kinds: definite,possible", "fun:malloc", "fun:strdup", "fun:n?me"), {5}),
        (entry("fun:_Znam", "fun:_ZN4shop4Cart4fillEi"), {10}),
        (entry("...", "fun:_ZN4shop4Cart*"), {10}),
        (entry("fun:*alloc", "obj:*/libc[.-]*"), set()),
        (entry("fun:*alloc", "obj:*/libc*so*"), {5}),
        (entry("...", "src:a shop.cpp:8"), {5}),
        (entry("fun:malloc", "...", "fun:main"), {5, 10, 20}),
        (entry("fun:main"), set()),
        (entry("match-leak-kinds: reachable", "..."), set()),
        (entry("write(buf)", "...", kind="Memcheck:Param") + "leak:^name$", {5}),
    ],
)
def test_valgrinds_suppressions(dump, tmp_path, text, hidden):
    assert lost_sizes(dump, tmp_path, text) == {5, 10, 20} - hidden


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#\n{\nname\n", "line 2: .* no closing brace"),
        (entry("main"), "not 'main'"),
        ("{\n}", "name"),
    ],
)
def test_a_bad_entry_is_refused(dump, tmp_path, text, words):
    with pytest.raises(CrashscopeError, match=words):
        lost_sizes(dump, tmp_path, text)


def test_a_written_suppression_hides_its_leak_alone(dump, tmp_path):
    report = crashscope.symbolize(dump)
    for finding in report.findings:
        text = suppressions.render_all([report._replace(findings=(finding,))])
        assert lost_sizes(dump, tmp_path, text) == {5, 10, 20} - {finding.bytes}


def places(log):
    found = []
    for result in json.loads(log)["runs"][0]["results"]:
        place = result["locations"][0]["physicalLocation"]
        found.append(
            (result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"])
        )
    return found


def test_sarif_points_at_the_users_line(dump, source):
    found = places(sarif.render_all([crashscope.symbolize(dump)]))
    assert ("leak", source.as_uri(), marked_line(source, "lost")) in found
    assert [uri for _, uri, _ in found] == [source.as_uri()] * 3


def test_sarif_of_a_crash_has_one_result(tmp_path, leaky, source):
    command = "run", "--heap", "strict", "-o", "%p.sarif", "--", leaky, "read", "past"
    assert "just past the end" in support.crashscope(*command, cwd=tmp_path).stderr
    (log,) = tmp_path.glob("[0-9]*.sarif")
    assert places(log.read_text()) == [
        ("overflow", source.as_uri(), marked_line(source, "reads past"))
    ]


def test_quiet_leaves_nothing_but_the_file_that_was_asked_for(tmp_path, leaky):
    result = support.crashscope(
        "run", "-q", "--heap", "track", "-o", "a.sarif", leaky, cwd=tmp_path
    )
    assert (result.returncode, result.stderr, crashscope.dumps(tmp_path)) == (0, "", [])
    assert places((tmp_path / "a.sarif").read_text()) == []


def test_the_format_the_status_and_lsan_options(tmp_path, leaky):
    options = {"LSAN_OPTIONS": f"a=1:suppressions='{write(tmp_path / 'a b', 'leak:fill')}'"}
    command = "run", "--heap", "track", "--format", "json", "--error-exitcode", "7", leaky, "leak"
    result = support.crashscope(*command, cwd=tmp_path, env=options)
    assert result.returncode == 7
    assert {finding["bytes"] for finding in json.loads(result.stderr)["findings"]} == {5, 20}
    assert len(json.loads(result.stderr)["suppressed"]) == 1


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("fill", "2 findings (1 suppressed)"), ("*", "0 findings (3 suppressed)")],
)
def test_the_report_counts_each_suppressed_leak_once(tmp_path, leaky, pattern, found):
    options = "--heap", "track", "--suppressions", write(tmp_path / "known", f"leak:{pattern}")
    twice = "sh", "-c", '"$0" leak; "$0" leak', leaky
    result = support.crashscope("run", *options, *twice, cwd=tmp_path)
    assert f"Heap report: {found}\n" in result.stderr


@pytest.mark.parametrize("option", [("-o", "absent/a.json"), ("--suppressions", "bad.supp")])
def test_a_bad_file_is_refused_before_the_program_runs(tmp_path, option):
    write(tmp_path / "bad.supp", "nonsense")
    result = support.crashscope("run", "--heap", "track", *option, "echo", "ran", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert option[1] in result.stderr


WRAPPER = [*CRASHSCOPE, "run", "--heap", "strict", "--keep-going", "--quiet", "--"]


def test_ctest(tmp_path):
    write(tmp_path / "main.c", "void *malloc(); int main(int n) { return n > 1 && !malloc(9L); }")
    write(
        tmp_path / "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.18)
        project(shop C)
        set(CMAKE_C_STANDARD 99)
        add_executable(shop main.c)
        enable_testing()
        add_test(NAME sound COMMAND shop)
        add_test(NAME leaky COMMAND shop leak)
        """,
    )
    launcher = f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(WRAPPER)}"
    for step in [launcher, "-DCMAKE_C_FLAGS=-fno-builtin", "-B", "build"], ["--build", "build"]:
        assert run([tool("cmake"), *step], cwd=tmp_path).returncode == 0
    output = run([tool("ctest"), "--output-on-failure"], cwd=tmp_path / "build").stdout
    assert "1 tests failed out of 2" in output
    assert "leak: 9 B" in output


def test_meson(tmp_path, leaky):
    write(
        tmp_path / "meson.build",
        f"""
        project('shop')
        test('sound', find_program('{leaky}'))
        test('leaky', find_program('{leaky}'), args: 'leak')
        """,
    )
    tool("ninja")
    assert run([tool("meson"), "setup", "build"], cwd=tmp_path).returncode == 0
    command = [tool("meson"), "test", "-C", "build", "--wrapper", shlex.join(WRAPPER)]
    lines = run([*command, "--print-errorlogs"], cwd=tmp_path).stdout.splitlines()
    assert any("sound" in line and "OK" in line for line in lines)
    assert any("leaky" in line and "exit status 23" in line for line in lines)
