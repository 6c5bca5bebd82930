"""Faults on memory. Each rule has a crash that it must name, and one that only looks like it."""

import re

import pytest

from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from tests import support
from tests.reports import said

READ = "KEEP int load(volatile char *p) { return *p; }\n"
# A dump withholds a stray address that starts with printable bytes.
NEVER_TEXT = "__attribute__((aligned(256)))"
ANONYMOUS = "MAP_PRIVATE | MAP_ANONYMOUS, -1, 0"

# The body of main, the cause, and words that the diagnosis must hold.
CASES = {
    "null": ("load(0);", "null-dereference", "read through a NULL pointer"),
    "null, far field": (
        "static struct { char skip[1 << 20]; int last; } *volatile p; return p->last;",
        "null-dereference",
        "`p->last` (offset 0x100000)",
    ),
    "null, negative offset": ("long *volatile p = 0; return p[-1];", "null-dereference", "-0x8"),
    "large offset that is not null": ("load((char *)0x100000);", "wild-pointer", "Nothing is"),
    "round offset that matches a mapping by chance": (
        "mmap((void *)0x500000100000, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
        "load((char *)0x100000);",
        "wild-pointer",
        "Nothing is",
    ),
    "small length that matches a mapping by chance": (
        f"mmap((void *)0x500000100000, 1 << 20, PROT_READ, {ANONYMOUS}); load((char *)0x12d687);",
        "wild-pointer",
        "Nothing is",
    ),
    "number that matches a vast mapping by chance": (
        f"mmap((void *)0x500040000000, 1 << 30, PROT_READ, {ANONYMOUS}); load((char *)0x60bc614e);",
        "wild-pointer",
        "Nothing is",
    ),
    "write that matches a read-only mapping by chance": (
        f"mmap((void *)0x500000012000, 4096, PROT_READ, {ANONYMOUS});*(volatile int *)0x12f01 = 1;",
        "wild-pointer",
        "Nothing is",
    ),
    "just below null": ("load((char *)-4);", "null-dereference", "-0x4 is NULL plus an offset"),
    "null, offset that reads as text": (
        'asm volatile("movl (%0,%1,4), %%eax" :: "r"(0l), "r"(0x414244l / 4));',
        "null-dereference",
        "is NULL",
    ),
    "off the end of a mapping": (
        f"char *p = mmap((void *)0x500000100000, 4096, PROT_READ, {ANONYMOUS}); load(p + 4096);",
        "wild-pointer",
        "ran off its buffer",
    ),
    "small number": ("load((char *)0x8000);", "wild-pointer", "small number"),
    "failed malloc": (
        "volatile size_t n = 1ul << 50; char *volatile p = malloc(n); load(p + 100000);",
        "null-dereference",
        "`malloc` of 1 PiB failed and returned NULL",
    ),
    "failed mmap": ("load(mmap(0, 0, 0, 0, -1, 0));", "wild-pointer", "MAP_FAILED"),
    "non-canonical": (
        "load((char *)0xdeadbeefdeadbeef);",
        "wild-pointer",
        "reads 1 byte at 0xdeadbeefdeadbeef",
    ),
    "uninitialised pattern": ("load((char *)0xcdcdcdcdcdcdcdcd);", "wild-pointer", "no value yet"),
    "freed pattern": ("load((char *)0xdddddddddddddddd);", "use-after-free", "over freed memory"),
    "text": ('load(*(char **)"password");', "wild-pointer", "pointer that holds text"),
    "garbage": ("load((char *)0x91f3a07c55e2b481);", "wild-pointer", "garbage pointer"),
    "misaligned": (
        'asm volatile("movaps (%0), %%xmm0" :: "r"((char *)malloc(64) + 1));',
        "wild-pointer",
        "multiple of 16",
    ),
    "index": (
        f"static volatile int table[4] {NEVER_TEXT}; "
        "volatile long i = -(1l << 34); return table[i];",
        "wild-pointer",
        "17,179,869,184, lies far outside",
    ),
    "overrun": (
        "char *p = malloc(64 << 20); for (long i = 0;; i--) load(p + i);",
        "wild-pointer",
        "before a block of 64 MiB",
    ),
    "guard page": (f"load(mmap(0, 4096, PROT_NONE, {ANONYMOUS}));", "wild-pointer", "no access"),
    "literal": (
        'volatile char *volatile s = "a"; *s = 1;',
        "write-to-readonly",
        "constants of program",
    ),
    "its own instruction": ('asm("1: movb $0, 1b(%rip)");', "write-to-readonly", "code of program"),
    "read-only mapping": (
        f"*(volatile char *)mmap(0, 4096, PROT_READ, {ANONYMOUS}) = 1;",
        "write-to-readonly",
        "which is read-only",
    ),
    "write to a guard page": (
        f"*(volatile char *)mmap(0, 4096, PROT_NONE, {ANONYMOUS}) = 1;",
        "wild-pointer",
        "no access",
    ),
    "truncated": (
        "volatile int half = (long)malloc(64); load((char *)(long)half + 16);",
        "truncated-pointer",
        "16 bytes into a block of 64 bytes",
    ),
    "truncated, with the index 0": (
        """volatile unsigned half = (long)malloc(64);
        asm volatile("movb (%0,%1), %%al" :: "r"((long)half), "r"(0l));""",
        "truncated-pointer",
        "the start of a block of 64 bytes",
    ),
    "32 bits that are no half": ("load((char *)0xdeadbeef);", "wild-pointer", "marker"),
    "freed": (
        "char *volatile p = malloc(64 << 20); free(p); load(p + 16);",
        "use-after-free",
        "16 bytes into a block of 64 MiB",
    ),
    "moved by realloc": (
        "char *volatile p = malloc(1 << 20), *volatile q = realloc(p, 64 << 20); load(p + 8);",
        "use-after-free",
        "moved or shrunk by realloc",
    ),
    "shrunk by realloc": (
        "char *volatile p = malloc(64 << 20), *volatile q = realloc(p, 8); load(p + (1 << 20));",
        "use-after-free",
        "moved or shrunk by realloc",
    ),
    "unmapped": (
        f"char *p = mmap(0, 8192, PROT_READ, {ANONYMOUS}); munmap(p, 8192); load(p + 5000);",
        "use-after-free",
        "5,000 bytes into a region of 8,192 bytes",
    ),
    "unmapped with the rest of its page": (
        f"char *p = mmap(0, 5000, PROT_READ, {ANONYMOUS}); munmap(p, 5000); load(p + 6000);",
        "use-after-free",
        "6,000 bytes into a region",
    ),
    "reused since its free": (
        """char *volatile p = malloc(64 << 20); free(p);
        mmap(p - 16, 4096, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); load(p);""",
        "wild-pointer",
        "no access",
    ),
    "link in a freed block": (
        "char *volatile *volatile p = calloc(4, 8); free((void *)p); load(p[0] + 8);",
        "use-after-free",
        "the link that `free` wrote",
    ),
    "unrelated free, garbage": (
        "void *volatile p = malloc(32); free(p); load((char *)0x91f3a07c55e2b481);",
        "wild-pointer",
        "garbage pointer",
    ),
    "read-only neighbour of a block": (
        f"""char *volatile p = malloc(1 << 20); memset(p, 1, 9); p = 0; free(strdup("a"));
        ((volatile char *)mmap(0, 1 << 20, PROT_READ, {ANONYMOUS}))[(1 << 20) - 8] = 1;""",
        "write-to-readonly",
        "read-only",
    ),
    "copy from a block into its read-only neighbour": (
        f"""volatile long n = 1; char *above = mmap(0, 64 << 20 | 4096, PROT_READ, {ANONYMOUS});
        memcpy(above, malloc((64 << 20) - 64 + 4096), n);""",
        "write-to-readonly",
        "read-only",
    ),
    "unrelated free": (
        "void *volatile p = malloc(32); free(p); load((char *)0x123456789000);",
        "wild-pointer",
        "Nothing is mapped",
    ),
    "null call": ("int (*volatile f)(void) = 0; return f() + 1;", "bad-call", "NULL function"),
    "call into data": (
        "int (*volatile f)(void) = malloc(64); return f() + 1;",
        "bad-call",
        "the heap, which is not executable",
    ),
    "longjmp that was never set": (
        "static long place[32]; void _longjmp(void *, int); _longjmp(place, 1);",
        "bad-call",
        "`jmp_buf` that was never set",
    ),
    "non-canonical call": (
        "static int (*volatile f)(void) = (void *)0xdeadbeefdeadbeef; return f() + 1;",
        "bad-call",
        "function pointer, `f`",
    ),
    "call through a null table": (
        "static struct { long id; int (*f)(void); } *volatile ops; return ops->f() + 1;",
        "null-dereference",
        "`ops->f`",
    ),
    "truncated file": (
        """int fd = open("table.bin", O_RDWR | O_CREAT, 0600); ftruncate(fd, 16384);
        char *p = mmap(0, 16384, PROT_READ, MAP_SHARED, fd, 0); ftruncate(fd, 100);
        load(p + 9000);""",
        "truncated-mapping",
        "table.bin, which now has 100 bytes",
    ),
    "file mapped read-only": (
        """int fd = open("table.bin", O_RDWR | O_CREAT, 0600); ftruncate(fd, 16384);
        *(volatile char *)mmap(0, 16384, PROT_READ, MAP_SHARED, fd, 0) = 1;""",
        "write-to-readonly",
        "table.bin",
    ),
}


@pytest.mark.parametrize(("body", "cause", "words"), CASES.values(), ids=CASES)
def test_cause(crash, body, cause, words):
    report = crash.c(f"{READ}int main(void) {{ {body}\nreturn 0; }}")
    assert report.diagnosis.cause == cause, said(report)
    assert words in said(report)


def test_literal_of_a_program_that_is_not_relocated(crash):
    code = 'int main(void) { asm volatile("movb $1, (%0,%1)" :: "r"("text"), "r"(0l)); }'
    report = crash.c(code, "-no-pie", "-fno-pie")
    assert (report.diagnosis.cause, "NULL" in said(report)) == ("write-to-readonly", False)


def test_inline_function_of_a_system_header_is_not_blamed(crash):
    report = crash.c("int main(int argc, char **argv) { return atoi(argv[1]) + 1; }")
    assert report.blame.frame.function == "main"


def test_overflow_in_generated_code_makes_no_claim_about_recursion(crash):
    report = crash.c(f"""
        int main(void) {{
            char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, {ANONYMOUS});
            memcpy(code, "\\x50\\xe8\\xfa\\xff\\xff\\xff", 6); /* push, and call the push */
            ((void (*)(void))code)();
        }}
    """)
    assert report.diagnosis.cause == "stack-overflow"
    assert "compiled at run time" in said(report)
    assert "without recursion" not in said(report)


def test_withheld_address_is_worked_out_from_its_register(crash):
    dump = crash.dump(
        crash.build("int *volatile p = (int *)0x123456789000;\nint main(void) { return p[2]; }")
    )
    withheld = re.sub(r"(signal .*address=)\w+", r"\1data", dump.text)
    report = Pipeline().report(read_dump(support.write(crash.folder / "sent.txt", withheld)))
    assert "reads 4 bytes at 0x123456789008" in said(report)
