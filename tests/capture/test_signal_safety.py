"""The library calls nothing that could lock or allocate, outside a few start-up functions."""

import re

from tests.support import ROOT, run, tool

# Async-signal-safe by POSIX; or, in glibc and musl, a plain read, loop or system call.
SAFE = {
    *("clone", "dirfd", "fileno", "fstat64", "lseek64"),
    *("memchr", "memcmp", "memcpy", "memmove", "memrchr", "memset"),
    *("strchr", "strcmp", "strcspn", "strlen", "strncmp", "strrchr", "strspn", "strstr"),
    *("abort", "clock_gettime", "pthread_self", "sigfillset", "stat64", "syscall", "uname"),
    *("getpagesize", "getrlimit64", "setrlimit64", "pthread_getcpuclockid", "getauxval"),
    *("__errno_location", "_r_debug", "_GLOBAL_OFFSET_TABLE_", "__ehdr_start", "_etext"),
}

# Used only while installing or starting a thread.
START_UP = {
    "ending.c": {
        "__cxa_atexit",
        "at_quick_exit",
        "pthread_atfork",
        "pthread_key_create",
        "pthread_setspecific",
    },
    "facts.c": {"realpath", "secure_getenv", "fopen64", "fgetpwent", "fclose", "geteuid"},
    "hooks.c": {"dlopen", "dl_iterate_phdr"},
    "libc.c": {"environ", "__asan_init", "__lsan_init", "__msan_init", "__tsan_init"},
    "lifecycle.c": {"pthread_atfork", "pthread_key_create", "pthread_setspecific"},
    "services.c": {"pthread_attr_init", "pthread_attr_setdetachstate"},
}


def test_only_async_signal_safe_functions_are_called():
    objects = list((ROOT / "build/native/CMakeFiles").rglob("native/**/*.c.o"))
    assert len(objects) > 40, "run `make native` first"
    listing = run([tool("nm"), "--undefined-only", "--print-file-name", *objects]).stdout
    unsafe = {
        (file, name)
        for file, name in re.findall(r"([^/]+)\.o: +\w (\S+)", listing)
        if not name.startswith(("cs_", "crashscope_", "__start_cs_", "__stop_cs_"))
        and name not in SAFE | START_UP.get(file, set())
    }
    assert "files.c.o:" in listing
    assert unsafe == set()


def test_nothing_is_bound_lazily():
    assert (
        "BIND_NOW" in run([tool("readelf"), "-d", ROOT / "crashscope/lib/libcrashscope.so"]).stdout
    )
