/* One bug of each class; the argument is its number. Each comes after 20,000 sound passes through
 * the same lines, as in a real test. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

struct Base {
    Base *next;
};
struct Derived : Base {
    char more[100];
};

static char global[24];
static void *volatile sink;
static volatile char byte;
static int zeros = open("/dev/zero", O_RDWR);

static char *block(size_t size) { return (char *)calloc(1, size); }

#define BUG(title, ...) {title, [](int bad) { char *p = block(24); __VA_ARGS__; free(p); }}

static const struct {
    const char *title;
    void (*pass)(int bad);
} bugs[] = {
    BUG("Leak", if (bad) p = nullptr),
    BUG("Double free", if (bad) free(p)),
    BUG("Free of a pointer into a block", p += 8 * bad),
    BUG("`new[]` given to `free`", if (bad) free(new char[8])),
    BUG("`delete` through a base without a virtual destructor", if (bad) delete (Base *)new Derived),
    BUG("Write one byte past a block", p[23 + bad] = 1),
    BUG("Read one byte past a block", byte = p[23 + bad]),
    BUG("Write one byte before a block", p[-bad] = 1),
    BUG("Read one byte before a block", byte = p[-bad]),
    BUG("Write after free", char *q = block(24); free(q); (bad ? q : p)[0] = 1),
    BUG("Read after free", char *q = block(24); free(q); byte = (bad ? q : p)[0]),
    BUG("`pread` past a block", pread(zeros, p, 24 + bad, 0)),
    BUG("Overlapping `memcpy`", memcpy(p + 8 - bad, p, 8)),
    BUG("Negative size", sink = malloc(8 - 16 * bad); free(sink)),
    BUG("Use of an uninitialised pointer", Base *b = new Base; if (!bad) b->next = b; sink = b->next->next; delete b),
    BUG("`write` of uninitialised bytes", void *q = malloc(24); write(zeros, bad ? q : p, 24); free(q)),
    BUG("Branch on an uninitialised value", char *q = new char; if (*(bad ? q : p) == 1) byte = 1; delete q),
    BUG("Read past an array on the stack", char local[24] = ""; byte = local[23 + bad]),
    BUG("Read past a global array", byte = global[23 + bad]),
};

int main(int count, char **arguments) {
    if (count == 1)
        for (auto &bug : bugs) puts(bug.title);
    else
        for (int pass = 0; pass <= 20001; pass++) bugs[atoi(arguments[1])].pass(pass == 20000);
    close(zeros);
}
