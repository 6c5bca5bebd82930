#include "cpython/authors.h"

#include "base/text.h"
#include "cpython/installed_code.h"
#include "state/published.h"

/* Each name is followed by a NUL, and an empty one ends the list. */
static char names[CS_LAUNCHER + 1][2048];

static char *next(char *name) { return name + strlen(name) + 1; }

bool cs_authors_add(enum cs_program_fact fact, const char *name, size_t length) {
    char *end = names[fact];
    for (; *end; end = next(end))
        if (strlen(end) == length && memcmp(end, name, length) == 0) return true;
    if (!length) return true;
    if (length + 2 > sizeof names[fact] - (size_t)(end - names[fact])) return false;
    /* The first byte makes the name visible to readers. */
    memcpy(end + 1, name + 1, length - 1);
    atomic_thread_fence(memory_order_release);
    *end = *name;
    return true;
}

bool cs_authors_add_packages(const char *list) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (!cs_authors_add(CS_USERS_PACKAGE, list, length)) return false;
    }
    return true;
}

/* "acme.shop" has acme/shop/cart.py, acme/shop.py and acme/shop.abi3.so, but not acme/shop.libs/,
 * which holds other people's libraries. */
static bool is_in_package(const char *path, const char *package) {
    for (; *package; package++, path++)
        if (cs_path_char(*path) != (*package == '.' ? '/' : *package)) return false;
    return cs_path_char(*path) == '/' || (*path == '.' && cs_file_name(path) == path);
}

enum cs_author cs_package_author(const char *path) {
    size_t folder = cs_packages_folder_length(path);
    if (!folder) return CS_AUTHOR_OTHER;
    const char *inside = path + folder + 1;
    for (char *package = names[CS_USERS_PACKAGE]; *package; package = next(package))
        if (is_in_package(inside, package)) return CS_AUTHOR_USER;
    for (char *package = names[CS_ENTRY_PACKAGE]; *package; package = next(package))
        if (is_in_package(inside, package)) return CS_AUTHOR_ENTRY;
    return CS_AUTHOR_OTHER;
}

static bool is_generated(const char *path, const char *function) {
    for (char *launcher = names[CS_LAUNCHER]; *launcher; launcher = next(launcher))
        if (strcmp(cs_file_name(path), launcher) == 0) return true;
    /* These tell even where "<string>" is the user's, as after `python -c`. */
    return cs_starts_with(function, "__create_fn__") || cs_starts_with(path, "<attrs generated");
}

enum cs_author cs_function_author(const char *path, const char *function) {
    if (cs_is_installed_code(path)) return cs_package_author(path);
    return is_generated(path, function) ? CS_AUTHOR_GENERATED : CS_AUTHOR_USER;
}

CS_PUBLISH(authors, names);

void cs_authors_fetch(void) {
    CS_FETCH(authors, names);
    for (size_t fact = 0; fact < CS_COUNT(names); fact++)
        memset(names[fact] + sizeof names[fact] - 2, 0, 2);
}
