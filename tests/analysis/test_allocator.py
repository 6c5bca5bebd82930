"""Crashes inside malloc and free, where one message may have several causes."""

import pytest

from tests.reports import said

PRELUDE = "char *volatile a, *volatile b, *volatile c; volatile size_t n;\n"
CHURN = "for (int i = 0; i < 9999; i++) free(c = malloc(500));"  # pushes out older records
CASES = {
    "double free": ("a = malloc(32); free(a); free(a);", "double-free", "32 bytes was freed twice"),
    "double free, larger": (
        "a = malloc(4000); b = malloc(4000); free(a); free(a);",
        "double-free",
        "It was freed in main",
    ),
    "double free, unmapped": ("a = malloc(1 << 20); free(a); free(a);", "double-free", "1 MiB"),
    "double free, long ago": (
        f"a = malloc(32); free(a); {CHURN} free(a);",
        "double-free",
        "find the first free",
    ),
    "reused, then overrun": (
        """a = malloc(4000); free(a); a = malloc(4000); b = malloc(4000);
        memset(a, 0, n = 4016); free(a);""",
        "heap-corruption",
        "the pointer is valid",
    ),
    "middle": ("a = calloc(1, 64); free(a + 16);", "invalid-free", "16 bytes into a block of 64"),
    "stack": ("char local[64] = {0}; a = local + 16; free(a);", "invalid-free", "on the stack"),
    "static": ("static char s[64]; a = s + 16; free(a);", "invalid-free", "static data of program"),
    "wild": ("a = (char *)0x123456789000; free(a);", "invalid-free", "in no memory"),
    "small number": ("a = (char *)0x20; free(a);", "invalid-free", "in no memory"),
    "text": ('a = *(char **)"password"; free(a);', "invalid-free", "The pointer holds text"),
    "garbage after a free": (
        "free(b = malloc(16));\na = (char *)0x91f3a07c55e2b481; free(a);",
        "invalid-free",
        "no address",
    ),
    "misaligned, in an old block": (
        f"a = calloc(1, 64); {CHURN} free(a + 1);",
        "invalid-free",
        "tell the two apart",
    ),
    "old block, header overrun": (
        f"a = malloc(24); b = malloc(24); {CHURN} memset(a, 'x', n = 32); free(b);",
        "heap-corruption",
        "middle of an old block looks alike",
    ),
    "next of a freed node, in its second word": (
        "for (a = calloc(1, 16); a; a = ((char **)a)[1]) free(a);",
        "use-after-free",
        "has just freed a block of 16 bytes",
    ),
    "realloc of the middle": (
        "a = calloc(1, 64); b = realloc(a + 16, 99);",
        "invalid-free",
        "16 bytes into a block of 64",
    ),
    "realloc after free": ("free(a = malloc(1 << 20)); b = realloc(a, 9);", "double-free", "1 MiB"),
    "next of a freed node": (
        "a = calloc(1, 16); free(a); free(*(char **)a);",
        "use-after-free",
        "the link that `free` wrote",
    ),
    "valid pointer, header overrun": (
        "a = malloc(24); b = malloc(24); memset(a, 0x7f, n = 32); free(b);",
        "heap-corruption",
        "probably the victim",
    ),
    "top overrun": (
        "a = malloc(4000); memset(a, 0x7f, n = 4016); b = malloc(8000);",
        "heap-corruption",
        "run `crashscope run --heap check -- ./program`",
    ),
    "fault in malloc": (
        "a = malloc(4000); b = malloc(32); free(a); memset(a, 0x70, n = 16); c = malloc(4000);",
        "heap-corruption",
        "crashed in malloc",
    ),
    "fault just after a free": ("free(a = malloc(32)); *b = 1;", "null-dereference", "`b`"),
    "abort just after a free": ("free(a = malloc(32)); abort();", "abort", "abort()"),
}


@pytest.mark.parametrize(("body", "cause", "words"), CASES.values(), ids=CASES)
def test_cause(crash, body, cause, words):
    report = crash.c(f"{PRELUDE}int main(void) {{ {body}\nreturn 1; }}", "-fno-builtin")
    assert report.diagnosis.cause == cause, said(report)
    assert words in said(report)


def test_delete_of_an_array(crash):
    report = crash.cpp("struct S { ~S() {} } *volatile p; int main() { delete (p = new S[9]); }")
    assert (report.diagnosis.cause, "needs `delete[]`" in said(report)) == ("invalid-free", True)


def test_double_delete(crash):
    report = crash.cpp(
        "int *volatile p; int main() { p = new int[9]; delete[] p; delete[] p; return 1; }"
    )
    assert report.diagnosis.summary == "a block of 36 bytes was freed twice"
