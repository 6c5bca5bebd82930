"""The variable and the field, with both compilers and with and without optimisation."""

import pytest

from tests.reports import said

PROGRAM = """
struct point { int x, y; };
struct base { long id; };
struct node { struct base base; struct node *next; struct point corners[4]; char name[12]; };
struct list { int count; struct node *head; struct node **items; int (*visit)(int); };
struct packet { int length; short words[]; };
struct node *volatile nothing;
struct list *volatile list_now;
struct list registry;

KEEP long field(struct node *node) { return node->base.id + 1; }
KEEP int chain(struct list *list) { return list->head->corners[2].y + 1; }
KEEP int member_array(struct node *node, long i) { return node->corners[i].y + 1; }
KEEP long element(struct list *list, long i) { return list->items[i]->base.id + 1; }
KEEP int array(struct point *points, long i) { return points[i].y + 1; }
KEEP int constant(int *values) { return values[3] + 1; }
KEEP int flexible(struct packet *packet) { return packet->words[5] + 1; }
KEEP long global(void) { return registry.head->base.id + 1; }
KEEP struct node *find(void) { return nothing; }
KEEP int result(void) { return find()->corners[0].y + 1; }
KEEP int call(struct list *list) { return list->visit(1) + 1; }
KEEP int passed(struct list *list) { return strlen((char *)list->items) + 1; }
KEEP int divide(struct list *list, int total) { return total / list->count + 1; }

int main(int argc, char **argv) {
    static struct node *items[3];
    static struct list empty, holes = {.items = items};
    void *null = nothing;
    switch (atoi(argv[1])) {
    case 0: return field(null);
    case 1: return chain(list_now = &empty);
    case 2: return member_array(null, argc);
    case 3: return element(list_now = &holes, argc);
    case 4: return array(null, argc);
    case 5: return constant(null);
    case 6: return flexible(null);
    case 7: return global();
    case 8: return result();
    case 9: return call(list_now = &empty);
    case 10: return passed(list_now = &empty);
    case 11: return divide(list_now = &empty, argc);
    default: registry.head = null; return chain(&registry) + call(&holes) + divide(null, 1);
    }
}
"""
NAMES = [
    "node->base.id",
    "list->head->corners[2].y",
    "node->corners[i].y",
    "list->items[i]->base.id",
    "points[i].y",
    "values[3]",
    "packet->words[5]",
    "registry.head->base.id",
    "find()->corners[0].y",
    "list->visit",
    "list->items",
    "list->count",
]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-O2 -gdwarf-4"), ("clang", "-O0"), ("clang", "-O2")],
)
def test_names_what_was_accessed(crash, compiler, flags):
    program = crash.build(PROGRAM, *flags.split(), compiler=compiler)
    summaries = [crash.run(program, case).diagnosis.summary for case in range(len(NAMES))]
    assert [summary.partition("`")[2].partition("`")[0] for summary in summaries] == NAMES


def test_shows_the_arguments_that_registers_hold(crash):
    report = crash.c("""
        struct account { long id; char owner[16]; long balance; };
        KEEP void credit(struct account *account, int amount) { account->balance += amount; }
        int main(void) { credit(0, -5); }
    """)
    assert report.diagnosis.summary == (
        "write through a NULL pointer, `account->balance` (offset 0x18)"
    )
    assert "writes 8 bytes at 0x18; rdi (`account`) is NULL" in said(report)
    assert "account = NULL, amount = -5" in said(report)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_names_inherited_members_and_references(crash, level):
    code = """
        struct Empty {};
        struct Named { long id; const char *name; };
        struct Shape : Empty, Named { int sides; };
        struct Scene { int count; Shape *first; };
        KEEP const char *name_of(Scene &scene) { return scene.first->name; }
        int main() { Scene scene{}; return *name_of(scene); }
    """
    assert "`scene.first->name`" in crash.cpp(code, level).diagnosis.summary


@pytest.mark.parametrize(("level", "element"), [("-O0", "[...]"), ("-O2", "[3]")])
def test_sees_through_smart_pointers_and_vectors(crash, level, element):
    code = """
        #include <memory>
        #include <vector>
        struct Link { int fd, port; };
        struct Server {
            std::shared_ptr<Link> shared; std::unique_ptr<Link> own; std::vector<Link> pool;
        };
        KEEP int shared(Server &server) { return server.shared->port; }
        KEEP int own(Server &server) { return server.own->port; }
        KEEP int pooled(Server &server) { return server.pool[3].port; }
        int main(int argc, char **) {
            Server s; return (argc == 1 ? shared : argc == 2 ? own : pooled)(s);
        }
    """
    program = crash.build(code, level, "-D_GLIBCXX_NO_ASSERTIONS", name="program.cpp")
    for argc, name in enumerate(["shared->port", "own->port", f"pool{element}.port"]):
        assert f"`server.{name}`" in crash.run(program, *["x"] * argc).diagnosis.summary


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_names_a_local_on_the_stack_of_optimised_code(crash, compiler):
    code = """
        struct cursor { long line; struct token { int kind, length; } *token; };
        __attribute__((weak)) void start(struct cursor *cursor) { cursor->token = 0; }
        int main(void) { struct cursor cursor; start(&cursor); return cursor.token->length; }
    """
    assert "`cursor.token->length`" in crash.c(code, compiler=compiler).diagnosis.summary


def test_does_not_guess_which_member_of_a_union(crash):
    report = crash.c("""
        struct value { long tag; union { long number; char *text; } as; };
        KEEP char *text(struct value *value) { return value->as.text; }
        int main(void) { return *text(0); }
    """)
    assert "`value->as`" in report.diagnosis.summary


def test_does_not_follow_one_of_two_paths(crash):
    code = """
        struct node { struct node *left, *right; long key; };
        KEEP long key(struct node *node, int go_left) {
            return (go_left ? node->left : node->right)->key;
        }
        int main(void) { static struct node leaf; return key(&leaf, 1); }
    """
    assert "right" not in said(crash.c(code, "-O0"))


def test_does_not_name_the_argument_of_a_call_that_left_no_frame(crash):
    report = crash.c("""
        KEEP size_t second_length(char **texts) { return strlen(texts[1]); }
        KEEP int measure(char **names) { return second_length(names) + 1; }
        int main(void) { static char *names[2]; return measure(names); }
    """)
    assert report.diagnosis.cause == "null-dereference"
    assert "`names`" not in said(report)


def test_works_without_debug_information(crash):
    report = crash.c("int *volatile p; int main(void) { p[2] = 1; }", "-g0", "-s")
    assert report.diagnosis.summary == "write through a NULL pointer (offset 0x8)"
    assert any("program has no debug information" in note for note in report.notes)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_names_the_globals_of_a_shared_library(crash, level):
    code = """
        struct totals { long runs, hits; };
        struct { int ready; struct totals *totals; } own;
        extern struct totals *foreign;
        void hit(int which) { if (which) own.totals->hits = 1; else foreign->runs = 2; }
    """
    library = crash.library(code, "totals.so", level)
    main = "void *foreign, hit(int); int main(int argc, char **argv) { hit(argc - 1); }"
    program = crash.build(main, "-Wl,--no-as-needed", library)
    assert "`foreign->runs`" in crash.run(program).diagnosis.summary
    assert "`own.totals->hits`" in crash.run(program, "own").diagnosis.summary


def test_prefers_a_typed_local_to_the_void_pointer_it_came_from(crash):
    report = crash.c("""
        struct job { long id, runs; };
        KEEP void work(void *argument) { struct job *job = argument; job->runs++; }
        int main(void) { work(0); }
    """)
    assert "`job->runs`" in report.diagnosis.summary


def test_register_is_not_named_after_a_pointer_that_was_added_to(crash):
    code = "int main(int argc, char **argv) { int *values = 0; return values[argc + 2]; }"
    report = crash.c(code, "-O0")
    assert "; rax is 0xc." in said(report)
    assert "why `values` is NULL" in said(report)


def test_index_into_global_bytes_is_not_taken_for_the_pointer(crash):
    report = crash.c(
        "volatile char line[80]; int main(void) { for (long i = 0;; i++) line[i] = 1; }"
    )
    assert "`line[i]`" in report.diagnosis.summary
