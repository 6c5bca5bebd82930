"""Pointers that were right once: their history, and what is read through them."""

import pytest

from tests.reports import said


def test_history_names_the_thread_that_freed(crash):
    report = crash.c("""
        char *volatile image;
        KEEP void *discard(void *unused) { free(image); return 0; }
        KEEP void create(void) { image = malloc(64 << 20); }
        int main(void) {
            pthread_t thread;
            create();
            pthread_create(&thread, 0, discard, 0);
            pthread_join(thread, 0);
            return image[40 << 20];
        }
    """)
    (freer,) = [
        a.thread for a in report.allocations if a.operation == "free" and a.size == 64 << 20
    ]
    assert "It was allocated in create (program.c:3)." in report.diagnosis.evidence
    assert f"It was freed by thread {freer} in discard (program.c:2)." in report.diagnosis.evidence


@pytest.mark.parametrize(
    ("between", "cause"),
    [("", "use-after-free"), ("session = malloc(32);", "null-dereference")],
    ids=["freed", "reused"],
)
def test_pointer_that_was_read_from_a_freed_block(crash, between, cause):
    report = crash.c(f"""
        struct session {{ long id[3]; long *user; }} *volatile session;
        KEEP long user(struct session *session) {{ return *session->user; }}
        int main(void) {{ free(session = calloc(1, 32)); {between} return user(session) + 1; }}
    """)
    assert (report.diagnosis.cause, "`*session->user`" in said(report)) == (cause, True)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("sides", [3, 600])
def test_virtual_call_on_a_deleted_object(crash, level, sides):
    code = """
        struct Shape { virtual ~Shape() {} virtual int area() { return 1; } long sides[SIDES]; };
        KEEP int measure(Shape *shape) { return shape->area() + 1; }
        KEEP void discard(Shape *shape) { delete shape; }
        int main() {
            Shape *volatile shape = new Shape, *volatile next = new Shape;
            discard(shape);
            return measure(shape);
        }
    """
    report = crash.cpp(code, level, f"-DSIDES={sides}")
    assert report.diagnosis.cause == "use-after-free", said(report)
    assert [a.operation for a in report.allocations[:2]] == ["delete", "new"]


def test_history_is_of_the_freed_block_that_was_used(crash):
    """The last blocks of two lists, on one page, hold the same link."""
    report = crash.c("""
        KEEP int initial(char **names) { return **names; }
        int main(void) {
            char **volatile names = calloc(1, 16), *volatile other = calloc(1, 40);
            free(names); free(other);
            return initial(names) + 1;
        }
    """)
    assert "wrote over a block of 16 bytes." in said(report)


PLUGIN = "int counter = 1; int entry(void) { return *(volatile int *)0; }"


@pytest.mark.parametrize(
    ("use", "cause", "words"),
    [
        ("dlclose(plugin); return entry() + 1;", "unloaded-module", "was `entry` in"),
        ("dlclose(plugin); return *counter;", "unloaded-module", "read from plugin.so"),
        ("return entry() + 1;", "null-dereference", "NULL"),
    ],
)
def test_unloaded_module(crash, use, cause, words):
    crash.library(PLUGIN, "plugin.so")
    report = crash.c(f"""
        int main(void) {{
            void *plugin = dlopen(realpath("plugin.so", 0), RTLD_NOW);
            int (*entry)(void) = dlsym(plugin, "entry"), *counter = dlsym(plugin, "counter");
            {use}
        }}
    """)
    assert (report.diagnosis.cause, words in said(report)) == (cause, True)
    assert report.blame.frame.function == ("main" if "dlclose" in use else "entry")


FIELDS = """
    struct user { long id; char *name; char *note; };
    struct hook { long id; void (*run)(void); };
    KEEP void *freed(size_t size) { void *volatile p = calloc(1, size); free(p); return p; }
    KEEP int initial(struct user *user) { return *user->name; }
    KEEP int length(struct user *user) { return strlen(user->name) + 1; }
    KEEP int fire(struct hook *hook) { hook->run(); return 1; }
    KEEP int noted(struct user *user) { return *user->note; }
    KEEP long element(long *array, long index) { return array[index]; }
    KEEP long before(long *field) { return field[-2]; }
    int main(int argc, char **argv) {
        struct user garbage = {.note = (char *)0x91f3a07c55e2b481};
        switch (atoi(argv[1])) {
        case 0: return initial(freed(24));
        case 1: return length(freed(24)) + 1;
        case 2: return fire(freed(16));
        case 3: freed(24); return noted(&garbage);
        case 4: return element(0, 500000);
        case 5: return element((long *)0x100000, 0);
        case 6: return before(0);
        }
    }
"""
FIELD_CAUSES = [*["use-after-free"] * 3, "wild-pointer"]
FIELD_CAUSES += ["null-dereference", "wild-pointer", "null-dereference"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_follows_a_pointer_back_without_symbols(crash, level):
    program = crash.build(FIELDS, level, "-s")
    causes = [crash.run(program, case).diagnosis.cause for case in range(len(FIELD_CAUSES))]
    assert causes == FIELD_CAUSES


def test_library_unloaded_under_a_running_thread(crash):
    crash.library("void *spin(volatile int *began) { for (;;) *began = 1; }", "spin.so")
    report = crash.c("""
        int main(void) {
            static volatile int began;
            void *library = dlopen("./spin.so", RTLD_NOW);
            pthread_t thread;
            pthread_create(&thread, 0, dlsym(library, "spin"), (void *)&began);
            while (!began) usleep(1000);
            dlclose(library);
            pthread_join(thread, 0);
        }
    """)
    assert report.diagnosis.cause == "unloaded-module"
