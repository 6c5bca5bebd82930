"""A dump holds none of the program's data."""

import os
import pwd
import urllib.parse

import pytest

from tests.capture.watching import run_python, watch, watch_c
from tests.support import build, write

SECRET = "tok-4c1d9e07b2-stays-private-xyz"
RANDOM_KEY = bytes.fromhex("9f3c81e2d45b07a6c8f1e09b7d2a6453")


def assert_absent(secret, text):
    """No eight bytes of it as text, and no five as hexadecimal digits in either order."""
    decoded = urllib.parse.unquote_to_bytes(text)
    for start in range(len(secret) - 4):
        piece = secret[start : start + 5]
        assert piece.hex() not in text
        assert piece[::-1].hex() not in text
        assert secret[start : start + 8] not in decoded or len(secret) - start < 8


CRASHES = {
    "copying": "memcpy(page + 4090, secret, length);",
    "in registers": """
        long *w = (long *)secret;
        __asm__ volatile("movq $0, 0" : : "a"(w[0]), "b"(w[1]), "c"(w[0] >> 16), "d"(w[1] >> 24));
    """,
    "as a pointer": "return **(char **)secret;",
    "as a function": "(*(void (**)(void))secret)();",
    "over the stack": "for (at = 0;; at++) ((char *)&page)[at] = secret[at % 16];",
    "freed": "free(*(char **)secret);",
    "reallocated": "realloc(*(char **)secret, 10);",
    "as a size": "*(char *)malloc(*(size_t *)secret) = 1;",
    "as code": "((void (*)(void))secret)();",
}


@pytest.mark.parametrize("secret", [SECRET.encode(), RANDOM_KEY], ids=["text", "binary"])
@pytest.mark.parametrize("crash", CRASHES)
def test_a_secret_that_the_crash_touches(crash, secret, tmp_path):
    source = f"""
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        int main(int count, char **arguments) {{
            char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            static char *secret;
            static int at;
            secret = strdup(arguments[1]);
            size_t length = strlen(secret);
            mprotect(page + 4096, 4096, PROT_NONE);
            {CRASHES[crash]}
        }}
    """
    program = build(write(tmp_path / "program.c", source), "-fno-stack-protector")
    word = os.fsdecode(secret)
    dump = watch(tmp_path, [program, word], env={"API_TOKEN": word}).dump
    assert dump.complete
    assert_absent(secret, dump.text)
    assert str(int.from_bytes(secret[:8], "little")) not in dump.text


@pytest.mark.parametrize("size", [2**64 - 123_456_789, 10 << 50, 2**63 - 1])
def test_a_miscalculated_size_is_shown(size, tmp_path):
    source = f"#include <stdlib.h>\nint main(void) {{ *(char *)malloc({size}U) = 1; }}"
    assert watch_c(tmp_path, source).dump.allocations[0].size == size


def test_text_that_overwrote_half_a_pointer(tmp_path):
    source = """
        #include <stdlib.h>
        #include <string.h>
        int main(void) { char *block = malloc(8); memcpy(&block, "hunt", 4); return *block; }
    """
    dump = watch_c(tmp_path, source).dump
    assert dump.signal.address in ("text", "data")
    assert b"tnuh".hex() not in dump.text


def test_a_freed_blocks_link_is_shown_even_if_it_looks_like_text(tmp_path):
    source = """
        #include <stdlib.h>
        #include <sys/mman.h>
        int main(void) {
            /* A chunk as glibc lays it out, in a page whose number spells "ABCD". */
            size_t *chunk = mmap((void *)0x544434241000, 4096, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
            chunk[1] = 0x21;
            free(malloc(100));
            free(chunk + 2);
            return *(char *)chunk[2];
        }
    """
    assert watch_c(tmp_path, source).dump.signal.address == 0x544434241


def test_a_secret_in_python(tmp_path):
    script = """
        import ctypes, os, sys, crashscope
        crashscope.install()
        def send(token): ctypes.memmove(8, token.encode(), len(token))
        send(sys.argv[1])
    """
    outcome = run_python(tmp_path, script, SECRET, env={"API_TOKEN": SECRET})
    assert_absent(SECRET.encode(), outcome.dump.text)


@pytest.mark.parametrize("through_link", [False, True])
def test_the_home_folder_is_written_as_a_tilde(through_link, tmp_path):
    home = tmp_path / "given-name"
    home.mkdir()
    (tmp_path / "link").symlink_to(home)
    script = """
        import os, crashscope
        crashscope.install()
        crashscope.annotate(data=f"read {os.getcwd()}/x", sibling=os.getcwd() + "2")
        os.abort()
    """
    spelled = tmp_path / "link" if through_link else home
    dump = run_python(home, script, env={"HOME": f"{spelled}/"}).dump
    assert dump.annotations == {"data": "read ~/x", "sibling": f"{home}2"}
    assert dump.text.count("given-name") == 1


def test_the_home_folder_is_known_without_the_variable(tmp_path):
    script = f"""
        import os, crashscope
        os.environ.pop("HOME", None)
        crashscope.install()
        crashscope.annotate(data={pwd.getpwuid(os.geteuid()).pw_dir + "/data"!r})
        os.abort()
    """
    assert run_python(tmp_path, script).dump.annotations == {"data": "~/data"}


def test_other_users_homes(tmp_path):
    script = """
        import os, crashscope
        crashscope.install()
        crashscope.annotate(a="/home/zelda/app", b="/home/zelda", c="/srv/home/index.py")
        os.abort()
    """
    shown = run_python(tmp_path, script).dump.annotations
    assert shown == {"a": "~user/app", "b": "~user", "c": "/srv/home/index.py"}


def test_the_home_of_whoever_ran_sudo_is_hidden_and_found_again(tmp_path, monkeypatch):
    home = tmp_path / "zelda"
    monkeypatch.setenv("SUDO_HOME", str(home))
    outcome = watch_c(home, "int main(void) { return *(volatile int *)0; }")
    assert "zelda" not in outcome.dump.text
    assert outcome.dump.process.program == "~user/program"
    assert outcome.report.blame.frame.function == "main"


def test_sudo_user_is_looked_up(tmp_path):
    user = pwd.getpwuid(0)
    script = f"""
        import os, crashscope
        crashscope.install()
        crashscope.annotate(data="{user.pw_dir}/data")
        os.abort()
    """
    variables = {"HOME": str(tmp_path), "SUDO_USER": user.pw_name, "SUDO_HOME": ""}
    assert run_python(tmp_path, script, env=variables).dump.annotations == {"data": "~user/data"}


READ_AT = """
    #include <stdlib.h>
    int main(int count, char **arguments) { return *(char *)strtoull(arguments[1], 0, 0); }
"""


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("pwd".encode("utf-16-le"), "text"),
        ("Яна".encode("utf-16-le"), "text"),
        ("Jörg".encode(), "text"),
        ("密码".encode()[:3] + b"42", "text"),
        ("密码是".encode("utf-16-le"), "data"),
        ("Jörg".encode("latin-1") + b"!", "data"),
        ("pw".encode("utf-32-le"), "data"),
        (RANDOM_KEY[:5], "data"),
        ((0x12345678).to_bytes(4, "little"), 0x12345678),
        ((400_000).to_bytes(4, "little"), 400_000),
    ],
)
def test_data_as_a_fault_address(data, shown, tmp_path):
    program = build(write(tmp_path / "program.c", READ_AT))
    dump = watch(tmp_path, [program, int.from_bytes(data, "little")]).dump
    assert dump.signal.address == shown
    assert isinstance(shown, int) or data[::-1].hex().lstrip("0") not in dump.text


def test_an_address_that_the_code_spells_out_is_shown(tmp_path):
    source = "int main(void) { int *volatile p = (int *)0x3b19d5e7c2a0; return p[2]; }"
    assert watch_c(tmp_path, source).dump.signal.address == 0x3B19D5E7C2A8


def test_a_stale_pointer_into_a_large_hole_is_shown(tmp_path):
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        int main(void) {
            char *map = mmap(0, 64 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            char *stale = map + (32 << 20); /* its lowest byte is 0, so it is never text */
            printf("%p", stale), fflush(stdout);
            munmap(map, 64 << 20);
            for (int i = 0; i < 1000; i++) free(malloc(8));
            return *stale;
        }
    """
    outcome = watch_c(tmp_path, source)
    assert outcome.dump.signal.address == int(outcome.process.stdout, 16)
