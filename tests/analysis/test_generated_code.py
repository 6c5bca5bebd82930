"""Code that was compiled at run time gets the name that its compiler announced."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from crashscope.analysis.names import generated_name
from tests import support

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64's")

# A compiler in small. It copies the code of an object file, and announces it in one of two ways.
JIT = r"""
    #include <elf.h>
    struct entry { struct entry *next, *previous; char *file; uint64_t size; };
    struct descriptor { uint32_t version, action; struct entry *relevant, *first; };
    struct descriptor __jit_debug_descriptor = {1};
    int main(int argc, char **argv) {
        char *file = malloc(1 << 16), *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct entry entry = {0, 0, file, read(open(argv[1], O_RDONLY), file, 1 << 16)};
        Elf64_Shdr *text = (Elf64_Shdr *)(file + ((Elf64_Ehdr *)file)->e_shoff) + 1;
        memcpy(code, file + text->sh_offset, text->sh_size);
        text->sh_addr = (uintptr_t)code;
        if (argv[2]) {
            char path[40];
            sprintf(path, "/tmp/perf-%d.map", getpid());
            dprintf(creat(path, 0600), "%p 40 replaced\n%lx 40 %s\n", code, (long)code, argv[2]);
        } else {
            __jit_debug_descriptor.first = &entry;
        }
        return ((int (*)(int *))code)(0) + 1;
    }
"""


def compiled(crash, name, body="return *p;"):
    return crash.build(f"int {name}(int *p) {{ {body} }}", "-c", name=f"{name}.c")


@pytest.mark.parametrize("flags", [[], ["-rdynamic"]], ids=["hidden", "exported"])
def test_gdb_interface(crash, flags):
    jit = crash.build(JIT, *flags)
    first, second = (crash.run(jit, compiled(crash, name)) for name in ("gather", "scatter"))
    assert (first.blame.frame.function, first.blame.frame.name_origin) == ("gather", "generated")
    assert second.blame.frame.function == "scatter"
    assert first.signature != second.signature


@pytest.mark.parametrize(
    ("given", "shown"), [("JS:*sum app.js:3",) * 2, ("RegExp:secret", "RegExp")]
)
def test_perf_map(crash, given, shown):
    dump = crash.dump(crash.build(JIT), compiled(crash, "gather"), given)
    Path(f"/tmp/perf-{dump.process.pid}.map").unlink()
    assert crash.report(dump).blame.frame.function == shown
    assert [r.fields["name"] for r in dump.records if r.name == "generated"] == [shown]


def test_from_outside(crash):
    spin = compiled(crash, "spin", 'for (;;) asm volatile("syscall" :: "a"(34) : "rcx", "r11");')
    with subprocess.Popen([crash.build(JIT), spin]) as process:
        try:
            while not Path(f"/proc/{process.pid}/syscall").read_text().startswith("34 "):
                assert process.poll() is None
                os.sched_yield()
            printed = support.crashscope("dump", process.pid, cwd=crash.folder).stdout
        finally:
            process.kill()
    assert "spin" in printed
    assert "(generated code)" in printed


def test_a_wrapper_and_a_later_compilation_have_the_functions_name():
    symbols = ["_ZN8__main__5tallyB2v1B4c8tJE5ArrayIxE", "_ZN7cpython8__main__5tallyB2v7B4c8tJEx"]
    assert set(map(generated_name, symbols)) == {"__main__.tally"}
