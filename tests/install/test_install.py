"""Each way of installing does the main job outside the checkout. Needs a package index."""

import json
import shutil
import signal
import sys

import pytest

from tests.support import ROOT, build, marked_line, run, tool, write

OUTSIDE = {"PYTHONPATH": ""}


def succeed(*command, **options):
    result = run(command, env=OUTSIDE, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    """A wheel, an sdist and a git repository, all made from the files as they are now."""
    folder = tmp_path_factory.mktemp("origins")
    repository, git = folder / "repository", tool("git")
    for name in succeed(git, "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        succeed(git, *step, cwd=repository)
    succeed(sys.executable, "-m", "build", "--outdir", folder, repository)
    (wheel,), (sdist,) = folder.glob("*-py3-none-*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://{repository}"}


@pytest.mark.parametrize("origin", ["wheel", "sdist", "git"])
def test_install_crash_symbolize(origin, origins, tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "env")
    commands = tmp_path / "env/bin"
    succeed(commands / "pip", "install", origins[origin])
    native = write(tmp_path / "fall.c", "void fall(int *slot) {\n    *slot = 1; // falls\n}")
    build(native, "-shared", "-fPIC", output=tmp_path / "fall.so")
    script = write(
        tmp_path / "app.py",
        """
        import ctypes, crashscope
        crashscope.install()
        ctypes.CDLL("./fall.so").fall(None)  # calls
        """,
    )

    assert (
        run([commands / "python", script], cwd=tmp_path, env=OUTSIDE).returncode == -signal.SIGSEGV
    )
    printed = succeed(commands / "crashscope", "symbolize", "--format", "json", cwd=tmp_path)

    places = [
        (frame["file"], frame["line"]) for frame in json.loads(printed)["threads"][0]["frames"]
    ]
    assert places[0] == (str(native), marked_line(native, "falls"))
    assert (str(script), marked_line(script, "calls")) in places
    for form in ("text", "markdown", "html"):
        assert "fall.c" in succeed(
            commands / "crashscope", "symbolize", "--format", form, cwd=tmp_path
        )
    survivor = [commands / "crashscope", "run", "sh", "-c", "kill -PIPE $$; echo alive"]
    assert succeed("env", "--ignore-signal=PIPE", *survivor) == "alive\n"


@pytest.fixture(scope="module")
def commands_with_pyinstaller(origins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("env")
    succeed(sys.executable, "-m", "venv", folder)
    succeed(folder / "bin/pip", "install", origins["wheel"], "pyinstaller")
    return folder / "bin"


@pytest.mark.parametrize(("form", "result"), [("--onefile", "app"), ("--onedir", "app/app")])
def test_an_application_frozen_by_pyinstaller(form, result, commands_with_pyinstaller, tmp_path):
    commands = commands_with_pyinstaller
    text = "import ctypes, crashscope\ncrashscope.install()\nctypes.string_at(1, 8)"
    succeed(commands / "pyinstaller", form, write(tmp_path / "app.py", text), cwd=tmp_path)
    crashed = run([tmp_path / "dist" / result], cwd=tmp_path, env=OUTSIDE)
    assert crashed.returncode == -signal.SIGSEGV, crashed.stderr
    report = succeed(commands / "crashscope", "symbolize", "--symbols", "dist", cwd=tmp_path)
    assert "app.py:3" in report
    assert "app has no debug information" not in report  # the bootloader is not the user's to build
