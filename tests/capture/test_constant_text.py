"""Of a message or a name, a dump keeps only the text that is part of the program."""

import pytest

from tests.capture.watching import run_python, watch, watch_c
from tests.support import build, write

THROWS = """
    #include <stdexcept>
    #include <string>
    #include <vector>
    int main(int count, char **arguments) {
        std::string given = arguments[2];
        char formatted[200];
        switch (atoi(arguments[1])) {
        case 0: throw std::runtime_error(std::string("cannot log in with ") + arguments[2]);
        case 1: throw std::runtime_error("key " + given + " not found");
        case 2: throw std::runtime_error(given);
        case 3:
            sprintf(formatted, "row %d of %d is bad: '%s' has no price", count, 12, arguments[2]);
            throw std::runtime_error(formatted);
        case 4: return std::vector<int>(2).at(count);
        case 5: return std::stoi(given);
        case 6: throw std::runtime_error(std::string("no such user: ") + arguments[2]);
        }
    }
"""
SECRETS = [
    "hunter2-Zq81",
    "open the file and read all of it",
    "free malloc exit",  # each is a string in the C library
    "4111 1111 1111 1111",
    "10.1.2.3",
    "555-0123",
    "078051120",
    "пароль",
]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_what(level, tmp_path):
    program = build(write(tmp_path / "program.cpp", THROWS), level)

    def what(case, secret):
        outcome = watch(tmp_path, [program, case, secret])
        text = outcome.dump.exception.what
        assert secret in outcome.process.stderr or case in (4, 5)
        outcome.path.unlink()
        return text

    for secret in SECRETS:
        assert what(0, secret) == "cannot log in with [...]"
        assert what(1, secret) == "key [...] not found"
        assert what(2, secret) == "[...]"
    assert what(0, "8080") == "cannot log in with 8080"
    assert what(3, "s3cret") == "row 3 of 12 is bad: '[...]' has no price"
    assert what(4, "").endswith("__n (which is 3) >= this->size() (which is 2)")
    assert what(5, "s3cret") == "stoi"
    assert what(6, "malloc") == "no such user: [...]"


def test_an_assertion_is_whole_but_for_the_title(tmp_path):
    source = """
        #include <assert.h>
        #line 123456 "a.c"
        int main(int n, char **p) { assert(!p); }
    """
    program = build(write(tmp_path / "program.c", source))
    outcome = watch(tmp_path, [program])
    assert outcome.dump.abort_message == "program: a.c:123456: main: Assertion `!p' failed."
    outcome.path.unlink()
    titled = watch(tmp_path, ["bash", "-c", f"exec -a 'db alice@shop' {program}"])
    assert titled.dump.abort_message == "[...]: a.c:123456: main: Assertion `!p' failed."


def test_an_assertion_with_computed_text(tmp_path):
    source = """
        #include <assert.h>
        #include <stdlib.h>
        int main(void) { __assert_fail(getenv("TOKEN"), "check.c", 7, "verify"); }
    """
    dump = watch_c(tmp_path, source, env={"TOKEN": "free malloc exit"}).dump
    assert dump.abort_message == "program: check.c:7: verify: Assertion `[...]' failed."


def test_a_message_in_a_library_with_vast_constants(tmp_path):
    source = """
        #include <stdexcept>
        #include <string>
        asm(".section .rodata; .fill 40000000, 1, 'a'; .text");
        int main() { throw std::runtime_error(std::string(1000, 'a') + "Zq81"); }
    """
    dump = watch_c(tmp_path, source, name="program.cpp").dump
    assert (dump.complete, dump.exception.what) == (True, "[...]")
    assert not dump.notes


def test_thread_names(tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        void start(const char *format, ...) {
            char name[16];
            __builtin_va_list values;
            __builtin_va_start(values, format);
            vsnprintf(name, sizeof name, format, values);
            pthread_t thread;
            extern int pause(void);
            pthread_create(&thread, 0, (void *)pause, 0);
            pthread_setname_np(thread, name);
        }
        int main(void) {
            start("writer");
            start("a name that is too long to fit");
            for (int n = 0; n < 2; n++) start("pool%d", n);
            start("%s", getenv("WHO"));
            start("serving %s", getenv("WHO"));
            abort();
        }
    """
    dump = watch_c(tmp_path, source, env={"WHO": "zelda@shop"}).dump
    names = {thread.name or "" for thread in dump.threads}
    assert names == {"program", "writer", "a name that is ", "pool0", "pool1", "", "serving [...]"}


def test_the_title_of_a_sender(tmp_path):
    script = """
        import os, signal, time, crashscope
        crashscope.install()
        waiting, ended = os.pipe()
        if not os.fork():
            os.close(ended)
            with open("/proc/self/comm", "w") as title:
                title.write("job of zelda")
            os.kill(os.getppid(), signal.SIGABRT)
            os.read(waiting, 1)
            os._exit(0)
        time.sleep(60)
    """
    assert run_python(tmp_path, script).dump.signal.sender_name.startswith("python")


@pytest.mark.parametrize(
    ("name", "shown"), [('getenv("NAME")', "[...].csv"), ('"prices.bin"', "[...]/prices.bin")]
)
def test_the_name_of_a_mapped_file(name, shown, tmp_path):
    source = f"""
        #include <fcntl.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        int main(void) {{
            int file = open({name}, O_RDWR | O_CREAT, 0600);
            return *(char *)mmap(0, 4096, PROT_READ, MAP_SHARED, file, 0);
        }}
    """
    outcome = watch_c(tmp_path, source, env={"NAME": "zelda-payslip.csv"})
    assert [each.path for each in outcome.dump.mappings if each.role == "fault"] == [shown]
    assert "beyond the end of the mapped file" in outcome.report.diagnosis.summary
