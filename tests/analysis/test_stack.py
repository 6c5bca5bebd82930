"""Stacks that ran out or were overwritten, and deep ones that did neither."""

import re

import pytest

from tests.reports import said

SMALL_THREAD = """
int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_create(&thread, &attributes, work, 0);
    pthread_join(thread, 0);
}
"""
OVERRUN = """
volatile size_t length = %d;
KEEP void fill(char *buffer) { memset(buffer, %s, length); }
KEEP int parse(void) { char buffer[16]; fill(buffer); return 0; }
int main(void) { return parse() + 1; }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_overflow_has_its_cycle_and_depth(crash, compiler, level):
    code = """
        volatile int more = 1;
        int term(int);
        KEEP int expression(int n) { char s[32]; sprintf(s, "%d", n); return term(n + 1) ^ more; }
        KEEP int term(int n) { return more ? expression(n) ^ more : 0; }
        void *work(void *unused) { return (char *)0 + expression(0); }
    """
    report = crash.c(code + SMALL_THREAD, level, compiler=compiler)
    assert report.diagnosis.cause == "stack-overflow"
    assert report.diagnosis.summary == "stack overflow: recursion through expression -> term"
    depth = said(report).partition("at a depth of ")[2].split()[0]
    assert 1000 < int(depth.replace(",", "")) < 17000


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("descend(0);", "stack-overflow"),
        (
            "volatile char buffer[length]; for (long i = length; i--;) buffer[i] = 1;",
            "stack-overflow",
        ),
        ("char buffer[16]; for (register volatile char *p = buffer;; p++) *p = 0;", "stack-smash"),
    ],
    ids=["recursion", "large array", "overrun"],
)
def test_a_thread_among_others(crash, body, cause):
    """Since glibc 2.42 all their stacks may be one mapping, with the guard pages inside it."""
    code = f"""
        volatile long length = 300 << 10;
        pthread_barrier_t started;
        KEEP int descend(int n) {{ return length ? descend(n + 1) ^ length : 0; }}
        KEEP void misbehave(void) {{ {body} }}
        void *work(void *is_faulty) {{
            pthread_barrier_wait(&started);
            if (is_faulty) misbehave();
            pause();
        }}
        int main(void) {{
            pthread_t thread;
            pthread_attr_t attributes;
            pthread_attr_init(&attributes);
            pthread_attr_setstacksize(&attributes, 256 << 10);
            pthread_barrier_init(&started, 0, 8);
            for (long i = 0; i < 8; i++)
                pthread_create(&thread, &attributes, work, (void *)(i == 5));
            pause();
        }}
    """
    report = crash.c(code, "-fno-stack-clash-protection")
    assert report.diagnosis.cause == cause, said(report)
    assert re.findall(r"stack of (\d+ \w+)", said(report)) in ([], ["256 KiB"])


@pytest.mark.parametrize("flag", ["-fno-stack-clash-protection", "-fstack-clash-protection"])
def test_overflow_by_one_huge_frame(crash, flag):
    code = """
        KEEP int use(volatile char *buffer) { return buffer[0] = 1; }
        int main(void) { char buffer[200 << 20]; return use(buffer) + 1; }
    """
    assert crash.c(code, flag).diagnosis.summary == "stack overflow without recursion"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("use", ["buffer[0] = 1", "buffer[size / 2]"], ids=["write", "read"])
def test_overflow_by_an_array_of_gigabytes(crash, level, use):
    code = f"""
        KEEP int fill(long size) {{ volatile char buffer[size]; return {use}; }}
        int main(void) {{ return fill(8l << 30) + 1; }}
    """
    report = crash.c(code, level, "-fno-stack-clash-protection")
    assert report.diagnosis.cause == "stack-overflow", said(report)


# A thread whose stack has a guard page, and other memory below that.
OWN_STACK = """
int main(void) {
    char *all = mmap(0, 2 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(all + (1 << 20) - 4096, 4096, PROT_NONE);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, all + (1 << 20), 1 << 20);
    pthread_create(&thread, &attributes, work, 0);
    pthread_join(thread, 0);
}
"""


def test_frame_that_leaps_the_guard_page_into_other_memory(crash):
    code = """
        KEEP void fill(volatile char *at, long size) { while (size--) *at++ = 1; }
        void *work(void *unused) { char frame[3 << 19]; fill(frame, sizeof frame); return 0; }
    """
    report = crash.c(code + OWN_STACK, "-fno-stack-clash-protection")
    assert report.diagnosis.summary == "stack overflow without recursion"


def test_overrun_that_goes_on_through_the_neighbour_of_a_stack(crash):
    code = """
        KEEP void fill(volatile char *at) { for (;;) *at++ = 0; }
        void *work(void *unused) { char buffer[16]; fill(buffer); }
        int main(void) {
            char *all = mmap(0, 3 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(all + (1 << 20), 1 << 20, PROT_READ | PROT_WRITE | PROT_EXEC);
            mprotect(all + (2 << 20), 1 << 20, PROT_NONE);
            pthread_t thread;
            pthread_attr_t attributes;
            pthread_attr_init(&attributes);
            pthread_attr_setstack(&attributes, all, 1 << 20);
            pthread_create(&thread, &attributes, work, 0);
            pause();
        }
    """
    assert crash.c(code, "-O0").diagnosis.cause == "stack-smash"


def test_coroutine_whose_stack_was_freed(crash):
    report = crash.c("""
        #include <ucontext.h>
        ucontext_t caller, coroutine;
        int main(void) {
            getcontext(&coroutine);
            coroutine.uc_stack = (stack_t){malloc(64 << 20), 0, 64 << 20};
            makecontext(&coroutine, abort, 0);
            free(coroutine.uc_stack.ss_sp);
            swapcontext(&caller, &coroutine);
        }
    """)
    assert report.diagnosis.cause == "use-after-free"


def test_deep_recursion_that_did_not_overflow(crash):
    report = crash.c("""
        int *volatile target;
        volatile int salt;
        KEEP int descend(int n) { return n ? descend(n - 1) ^ salt : *target; }
        int main(void) { return descend(100000); }
    """)
    assert report.diagnosis.cause == "null-dereference"
    assert any(frame.cycle and frame.cycle.times > 99000 for frame in report.threads[0].frames)


def test_stack_protector(crash):
    report = crash.c(OVERRUN % (96, "'A'"), "-fstack-protector-all")
    assert report.diagnosis[:2] == ("stack-smash", "a local buffer of parse was overrun")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(("length", "byte"), [(96, "'A'"), (96, "0"), (1 << 20, "'A'")])
def test_overwritten_return_address(crash, level, length, byte):
    report = crash.c(OVERRUN % (length, byte), level, "-fno-stack-protector")
    assert (report.diagnosis.cause, report.diagnosis.certainty) == ("stack-smash", "likely")


@pytest.mark.parametrize("garbage", ["0x4141414141414141", "0"])
def test_overwritten_frame_pointer(crash, garbage):
    code = f"""
        KEEP void spoil(void) {{ *(long *)__builtin_frame_address(0) = {garbage}; }}
        int main(int argc) {{ spoil(); return argc; }}
    """
    assert crash.c(code, "-O0").diagnosis.cause == "stack-smash"


def test_garbage_in_the_register_of_an_unused_frame_pointer(crash):
    code = 'int main(void) { asm volatile("mov $-4096, %%rbp; mov (%%rbp), %%eax" ::: "rbp"); }'
    assert crash.c(code).diagnosis.cause == "wild-pointer"


def test_jump_to_null_is_no_smash(crash):
    report = crash.c("""
        int (*volatile handler)(void);
        KEEP int dispatch(void) { return handler(); }
        int main(void) { return dispatch() + 1; }
    """)
    assert report.diagnosis.cause == "bad-call"
    assert "last act of `dispatch`" in said(report)


def test_the_recursion_is_blamed_and_not_what_it_calls(crash):
    report = crash.c("""
        KEEP int format(int n) { volatile char text[2000]; text[0] = n; return text[0]; }
        KEEP int walk(int n) { return format(n) + walk(n + 1) * walk(n + 2); }
        int main(void) { return walk(0); }
    """)
    assert report.threads[0].frames[0].function == "format"
    assert report.blame.frame.function == "walk"


def test_an_overflow_in_our_own_hook_is_not_taken_for_our_fault(crash):
    report = crash.c("""
        void *volatile kept;
        KEEP int walk(int n) { free(kept = malloc(9)); return walk(n + 1) * walk(n + 2); }
        int main(void) { return walk(0); }
    """)
    is_ours = report.threads[0].frames[0].module == "libcrashscope.so"
    assert ("in a hook of crashscope" in said(report)) == is_ours
    assert report.blame.frame.function == "walk"
