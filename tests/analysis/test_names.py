"""How the names of functions and modules are shortened."""

import pytest

from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.names import bare_name, cython_name, public_name, short_module, shorten
from crashscope.analysis.wording import size
from crashscope.dump.model import Instruction, Process


@pytest.mark.parametrize(
    ("function", "bare"),
    [
        ("credit.isra.0.cold", "credit"),
        ("int stats::scale<int>(int, int const volatile*)", "stats::scale"),
        ("std::vector<std::pair<int, int> >::size() const", "std::vector::size"),
        ("(anonymous namespace)::parse(char const*)", "parse"),
        ("Matrix<3>::operator()(int) const &", "Matrix::operator()"),
        ("bool operator< <Key>(Key, Key)", "operator<"),
        ("Stream::operator<<(int)", "Stream::operator<<"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("load[abi:cxx11](int)", "load"),
        ("<app::Tree<T> as core::ops::Drop>::drop", "app::Tree::drop"),
        ("alloc::vec::Vec::<u8>::push", "alloc::vec::Vec::push"),
    ],
)
def test_bare_name(function, bare):
    assert bare_name(function) == bare


def test_only_long_names_are_shortened():
    assert shorten("Schema::count(int) const") == "Schema::count(int) const"
    long = "app::Cache<std::basic_string<char, std::char_traits<char> >, int>::find(int) const"
    assert shorten(long) == "app::Cache<...>::find"
    assert shorten(f"unsigned long {long}") == "app::Cache<...>::find"


@pytest.mark.parametrize("name", ["__strlen_avx2", "__strlen_evex", "__GI_strlen", "strlen"])
def test_public_name(name):
    assert public_name(name) == "strlen"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__pyx_pw_4h5py_3h5d_9DatasetID_1read", "h5py.h5d.DatasetID.read"),
        ("__pyx_f_4h5py_6_proxy_dset_rw", "h5py._proxy.dset_rw"),
        ("__pyx_pf_4bank_7Account_4__next__", "bank.Account.__next__"),
        ("__pyx_pw_4bank_3get_all", "bank.get_all"),
        ("__pyx_pf_4bank_2post", "bank.post"),
        ("__pyx_pf_4bank_2to_dict", "__pyx_pf_4bank_2to_dict"),
        ("__pyx_tp_new_4bank_Account", "__pyx_tp_new_4bank_Account"),
    ],
)
def test_cython_name(symbol, name):
    assert cython_name(symbol) == name


def test_short_module():
    modules = ["_zmq.abi3.so", "lib.cpython-312-x86_64-linux-gnu.so", "libgeos-d1e818bb.so.3"]
    assert list(map(short_module, modules)) == ["_zmq", "lib", "libgeos.so.3"]


def test_size():
    assert [size(n) for n in (32, 4242, 10240, 64 << 20, 3 << 29, 2**64 - 1)] == [
        *("32 B", "4,242 B", "10 KiB", "64 MiB", "1.5 GiB", "16 EiB")
    ]


@pytest.mark.parametrize(
    ("code", "feature"),
    [
        ("c5f5fed0", "avx2"),  # vpaddd ymm
        ("c4e271b8c2", "fma"),  # vfmadd231ps
        ("c4e2e3f7c1", "bmi2"),  # shrx
        ("62f1744858d0", "avx512f"),  # vaddps zmm
        ("62f5744858d0", "avx512_fp16"),  # vaddph
        ("c4e27b49c0", "amx_tile"),  # tilezero
        ("660f3840c1", "sse4_1"),  # pmulld
    ],
)
def test_feature_of_an_instruction(code, feature):
    assert (
        feature
        in cpu_of(Process(arch="x86_64")).decode(Instruction(0, bytes.fromhex(code))).features
    )
