#include "target/relatives.h"

#include <fcntl.h>

#include "os/linux/kernel.h"
#include "os/os.h"
#include "target/target.h"

enum { MOST_RELATIVES = 64, LINK_SIZE = 32, MOST_FOUND = 8 };

static void list_proc_folder(uint32_t process, const char *folder,
                             void (*visit)(const char *name, void *state), void *state) {
    CS_TEXT(path, 64);
    CS_TEXT_ADD(&path, "/proc/");
    cs_text_add_decimal(&path, process);
    CS_TEXT_ADD(&path, "/", folder);
    cs_os_list_folder(path.data, visit, state);
}

/* Both ends of a pipe have the same link. */
static bool read_pipe_link(uint32_t process, uint64_t descriptor, char *link) {
    cs_read_descriptor_link(process, descriptor, link, LINK_SIZE);
    return cs_starts_with(link, "pipe:");
}

struct end_search {
    uint32_t process;
    const char *link;
    bool is_found;
};

static void look_for_reading_end(const char *name, void *state) {
    struct end_search *search = state;
    char link[LINK_SIZE], facts[128];
    CS_TEXT(file, 32);
    CS_TEXT_ADD(&file, "fdinfo/", name);
    if (search->is_found || !read_pipe_link(search->process, cs_parse_number(&name, 10), link) ||
        strcmp(link, search->link) != 0)
        return;
    cs_read_proc(search->process, file.data, facts, sizeof facts);
    const char *flags = strstr(facts, "flags:\t");
    if (flags) flags += strlen("flags:\t");
    search->is_found = flags && (cs_parse_number(&flags, 8) & O_ACCMODE) == O_RDONLY;
}

static bool has_reading_end(uint32_t process, const char *link) {
    struct end_search search = {process, link, false};
    list_proc_folder(process, "fd", look_for_reading_end, &search);
    return search.is_found;
}

/* The target is the first, and its descendants follow. */
struct family {
    uint32_t members[MOST_RELATIVES], current;
    size_t count, pipes_left;
    void (*visit)(const struct cs_full_pipe *pipe);
};

static void add_children(const char *thread, void *state) {
    struct family *family = state;
    char children[512];
    cs_read_proc((uint32_t)cs_parse_number(&thread, 10), "children", children, sizeof children);
    const char *cursor = children;
    for (uint32_t child;
         family->count < MOST_RELATIVES && (child = (uint32_t)cs_parse_number(&cursor, 10));)
        family->members[family->count++] = child;
}

/* Returns the system call that a thread is blocked in, and sets its first argument. A thread that
 * runs gives 0. */
static uint64_t call_of(const char *thread, uint64_t *argument) {
    char call[64];
    cs_read_proc((uint32_t)cs_parse_number(&thread, 10), "syscall", call, sizeof call);
    const char *cursor = call;
    uint64_t number = cs_parse_number(&cursor, 10);
    *argument = cs_parse_number(&cursor, 16);
    return number;
}

static bool is_write(uint64_t call) { return call == SYS_write || call == SYS_writev; }

static void note_if_at_work(const char *thread, void *is_at_work) {
    uint64_t call = call_of(thread, &(uint64_t){0});
    *(bool *)is_at_work |= !is_write(call) && call != SYS_futex;
}

/* A fork hands the reading end to the other writers too. They wait for room, or for their turn. */
static bool may_be_reading(uint32_t process, const char *link) {
    char input[LINK_SIZE];
    if (read_pipe_link(process, 0, input) && strcmp(input, link) == 0) return true;
    bool is_at_work = false;
    if (has_reading_end(process, link))
        list_proc_folder(process, "task", note_if_at_work, &is_at_work);
    return is_at_work;
}

/* A descendant of the family's first member, or 0. The youngest is likeliest to do the work. */
static uint32_t find_consumer(const struct family *family, uint32_t writer, const char *link) {
    for (size_t i = family->count; --i;)
        if (family->members[i] != writer && may_be_reading(family->members[i], link))
            return family->members[i];
    return 0;
}

/* For a pipe that the target writes to. The nearest ancestor with that end most likely made it,
 * and may have made it for another child. */
static uint32_t find_reader(const struct family *family, const char *link) {
    enum { GENERATIONS = 3 };
    uint32_t target = family->members[0], ancestor = cs_parent_of(target);
    struct family siblings = {{ancestor}, .count = 1};
    list_proc_folder(ancestor, "task", add_children, &siblings);
    uint32_t consumer = find_consumer(&siblings, target, link);
    if (consumer) return consumer;
    for (int generation = 0; ancestor && generation < GENERATIONS; generation++) {
        if (has_reading_end(ancestor, link)) return ancestor;
        ancestor = cs_parent_of(ancestor);
    }
    for (size_t i = family->count; i--;)
        if (has_reading_end(family->members[i], link)) return family->members[i];
    return 0;
}

static void look_at_thread(const char *name, void *state) {
    struct family *family = state;
    struct cs_full_pipe pipe = {.writer = family->current};
    char link[LINK_SIZE];
    uint64_t descriptor;
    if (!family->pipes_left || !is_write(call_of(name, &descriptor)) ||
        !read_pipe_link(pipe.writer, descriptor, link))
        return;
    uint32_t target = family->members[0];
    if (pipe.writer == target)
        pipe.reader = find_reader(family, link);
    else if (has_reading_end(target, link) && !find_consumer(family, pipe.writer, link))
        pipe.reader = target;
    else
        return;
    family->pipes_left--;
    family->visit(&pipe);
}

void cs_each_full_pipe(void (*visit)(const struct cs_full_pipe *pipe)) {
    if (!cs_target_id_in_proc()) return;
    struct family family = {{cs_target_id_in_proc()}, .count = 1, MOST_FOUND, visit};
    for (size_t i = 0; i < family.count; i++)
        list_proc_folder(family.members[i], "task", add_children, &family);
    for (size_t i = 0; i < family.count; i++) {
        family.current = family.members[i];
        list_proc_folder(family.current, "task", look_at_thread, &family);
    }
}

bool cs_target_is_forked(void) {
    enum { FLAGS_FIELD = 9, FORKED_WITHOUT_EXEC = 0x40 };
    char stat[1024];
    cs_read_proc(cs_target_id_in_proc(), "stat", stat, sizeof stat);
    const char *flags = cs_stat_field(stat, FLAGS_FIELD);
    return cs_parse_number(&flags, 10) & FORKED_WITHOUT_EXEC;
}
