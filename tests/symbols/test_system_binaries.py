"""A sample of the comparison with llvm-symbolizer, on binaries that others built."""

import pytest

from crashscope.symbols.identity import module_of
from crashscope.symbols.search import vdso
from crashscope.symbols.symbolizer import Symbolizer
from tests.support import missing
from tests.symbols import oracle
from tests.symbols.builds import has_dwarf
from tests.symbols.programs import DEBIAN_PYTHON, LIBC, libpython, succeed


def with_dwarf(path):
    if not path.exists() or not has_dwarf(Symbolizer().files(module_of(path))):
        missing(f"{path} with its debug information")
    return path


def exported(binary):
    lines = succeed("llvm-nm-19", "--dynamic", "--defined-only", binary).splitlines()
    return {line.split()[2].partition("@@")[0]: int(line.split()[0], 16) for line in lines}


@pytest.mark.parametrize("name", ["libpython", "libc", "python3.11"])
def test_random_addresses_agree_with_llvm(name):
    binary = with_dwarf({"libc": LIBC, "python3.11": DEBIAN_PYTHON}.get(name) or libpython())
    assert oracle.disagreements(binary, oracle.random_addresses(binary, 500)) == []


def test_libc_functions_have_their_public_names():
    addresses = exported(with_dwarf(LIBC))
    names = ["abort", "raise", "malloc", "free", "realloc", "fclose", "puts", "read", "qsort_r"]
    names += ["pthread_mutex_lock", "__libc_start_main", "__assert_fail", "__stack_chk_fail"]
    found = oracle.resolve(LIBC, [addresses[name] for name in names])
    assert [frames[-1].function for frames in found.values()] == names
    assert all(frames[-1].line for frames in found.values())


def test_vdso(tmp_path):
    image = vdso._own_image() or missing("a vDSO")
    (tmp_path / "vdso").write_bytes(image)
    module = module_of(tmp_path / "vdso")._replace(path="linux-vdso.so.1")
    name, address = next(i for i in exported(tmp_path / "vdso").items() if "clock_gettime" in i[0])
    (frame,) = Symbolizer().resolve(module, [address])[address]
    assert frame.function in ("clock_gettime", name)
    assert frame.origin == "dynsym"
