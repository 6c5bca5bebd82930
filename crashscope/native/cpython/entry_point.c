#include "cpython/entry_point.h"

#include "base/text.h"
#include "cpython/authors.h"
#include "os/os.h"

#define LETTERS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS "0123456789"

static const char *next_word(const char *word) { return *word ? word + strlen(word) + 1 : word; }

static void add_top_package(enum cs_program_fact fact, const char *module) {
    cs_authors_add(fact, module, strspn(module, NAME_CHARACTERS));
}

struct main_code {
    char option;      /* 'c', 'm', or 0 for a script */
    const char *text; /* the code, the module or the path; empty if there is none */
};

/* Passes over the interpreter's own options, which may be joined, as in `-uXdev` or `-Imshop`. */
static struct main_code find_main_code(const char *word) {
    for (; word[0] == '-' && word[1]; word = next_word(word)) {
        if (strcmp(word, "--check-hash-based-pycs") == 0) word = next_word(word);
        const char *option = word[0] == '-' && word[1] != '-' ? strpbrk(word, "cmWX") : NULL;
        if (!option) continue;
        word = option[1] ? option + 1 : next_word(word);
        if (*option == 'c' || *option == 'm') return (struct main_code){*option, word};
    }
    return (struct main_code){0, *word == '-' ? "" : word};
}

/* Every installer writes a console script as a few lines that import one name and end by calling it
 * with no arguments. A script that does more is the user's own. */
static bool read_console_script(const char *path) {
    char text[1024] = "\n";
    struct cs_file_info info;
    if (cs_ends_with(path, ".py") || !cs_os_file_info(path, &info) || info.size > sizeof text - 2)
        return false;
    cs_os_read_start(path, text + 1, sizeof text - 1);
    for (size_t length = strlen(text); length && strchr(" \r\n", text[length - 1]);)
        text[--length] = '\0';
    char *module = strstr(text, "\nfrom "), *name = module ? strstr(module, " import ") : NULL;
    if (!name || strstr(name, "\nfrom ") || strstr(text, "\ndef ")) return false;
    const char *last_line = strrchr(text, '\n') + 1;
    if (last_line < name || !(cs_ends_with(last_line, "()") || cs_ends_with(last_line, "())")))
        return false;
    name += strlen(" import ");
    name[strspn(name, NAME_CHARACTERS)] = '\0';
    if (!strstr(last_line, name)) return false;
    add_top_package(CS_ENTRY_PACKAGE, module + strlen("\nfrom "));
    cs_authors_add(CS_LAUNCHER, cs_file_name(path), strlen(cs_file_name(path)));
    return true;
}

/* As in "shop.web:app", which is how WSGI and ASGI servers and most task queues are told. */
static bool is_object_reference(const char *word) {
    const char *colon = word + strspn(word, NAME_CHARACTERS ".");
    return *colon == ':' && strspn(colon + 1, LETTERS);
}

/* Those of Celery, Flask, Django and pytest, which take a bare module. */
static bool is_application_option(const char *word, size_t length) {
    static const char *const options[] = {"-A", "--app", "--settings", "--pyargs"};
    for (size_t i = 0; i < CS_COUNT(options); i++)
        if (strlen(options[i]) == length && memcmp(options[i], word, length) == 0) return true;
    return false;
}

static void add_hosted_applications(const char *word) {
    for (; *word; word = next_word(word)) {
        size_t length = *word == '-' ? strcspn(word, "=") : 0;
        const char *value = !length ? word : word[length] ? word + length + 1 : next_word(word);
        if (is_application_option(word, length) || is_object_reference(value))
            add_top_package(CS_USERS_PACKAGE, value);
    }
}

static bool starts_multiprocessing_child(const char *code) {
    return strstr(code, "from multiprocessing.spawn import spawn_main;") ||
           strstr(code, "from multiprocessing.forkserver import main;") ||
           strstr(code, "from multiprocessing.resource_tracker import main;");
}

void cs_read_entry_point(const char *command, bool is_ancestors) {
    /* A program that embeds Python has arguments of its own. */
    if (!cs_starts_with(cs_file_name(command), "python")) return;
    struct main_code code = find_main_code(next_word(command));
    if (!*code.text) return;
    /* The code of `python -c` has this file name. So has all that namedtuple, dataclasses and their
     * like compile, which is all that there is unless the user gave such code. */
    bool is_users_string = code.option == 'c' && !starts_multiprocessing_child(code.text);
    if (!is_ancestors && !is_users_string)
        cs_authors_add(CS_LAUNCHER, "<string>", strlen("<string>"));
    if (code.option == 'm') add_top_package(CS_ENTRY_PACKAGE, code.text);
    if (code.option == 'm' || (!code.option && read_console_script(code.text)))
        add_hosted_applications(next_word(code.text));
}
