#include "heap/holders/code_names.h"

#include "os/os.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

enum { LONGEST_NAME = 128, PIECE = 4096 };

static uint64_t hash_of(const char *text) { return cs_hash_bytes(0, text, strlen(text)); }

static void add_word(struct cs_code_names *names, const char *word) {
    cs_totals_add(&names->words, hash_of(word), 0, 0);
}

/* dataclasses and attrs write methods from the names of fields, which may have been computed. */
static bool is_generated(uintptr_t code) {
    char file[16], name[LONGEST_NAME];
    cs_python_text(cs_peek(code + layout->code_file), file, sizeof file);
    if (*file != '<' || cs_starts_with(file, "<frozen ")) return false;
    cs_python_text(cs_peek(code + layout->code_name), name, sizeof name);
    return cs_ends_with(name, "__");
}

/* co_names is the field after co_consts. */
static void add_functions(struct cs_code_names *names) {
    const struct cs_array *all = &names->search->code;
    struct cs_totals done = {.incomplete = false};
    for (size_t i = 0; i < all->count; i++) {
        uintptr_t code = ((uintptr_t *)all->items)[i];
        struct cs_sum *uses = cs_totals_add(&done, code, 0, 1);
        if (!uses || uses->blocks > 1 || is_generated(code)) continue;
        uintptr_t used = cs_peek(code + layout->code_constants + CS_WORD);
        for (struct cs_python_entry entry = {0}; cs_python_next_item(used, &entry);) {
            char name[LONGEST_NAME];
            cs_python_text(entry.value, name, sizeof name);
            add_word(names, name);
        }
    }
    cs_totals_free(&done);
}

static bool is_in_word(char byte) {
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
           byte == '_' || byte & 0x80;
}

/* Text may come in pieces, and `word` is what is left of the last. A word that a quotation mark
 * ends is a string, and may well be used as data. */
static void add_words(struct cs_code_names *names, const char *text, size_t size,
                      struct cs_text *word) {
    for (const char *at = text; at < text + size; at++) {
        if (is_in_word(*at)) {
            cs_text_add_char(word, *at);
            continue;
        }
        if (word->length && *at != '"' && *at != '\'') add_word(names, word->data);
        cs_text_cut(word, 0);
    }
}

static void add_words_of_file(struct cs_code_names *names, cs_file file) {
    char piece[PIECE];
    CS_TEXT(word, LONGEST_NAME);
    for (size_t size; (size = cs_os_read(file, piece, sizeof piece));)
        add_words(names, piece, size, &word);
}

static void add_words_of_text(struct cs_code_names *names, uintptr_t text) {
    char start[PIECE];
    CS_TEXT(word, LONGEST_NAME);
    cs_python_text(text, start, sizeof start);
    add_words(names, start, strlen(start) + 1, &word);
}

/* Code that is in no file: the cells that IPython has run, and the argument of `python -c`. */
static void add_typed_code(struct cs_code_names *names) {
    uintptr_t cells = cs_python_global("__main__", "_ih");
    for (size_t i = 0; i < cs_python_length(cells); i++)
        add_words_of_text(names, cs_python_item(cells, i));
    /* sys.argv lacks that argument, and has "-c" in its place. */
    uintptr_t given = cs_python_global("sys", "orig_argv"), left = cs_python_global("sys", "argv");
    size_t place = cs_python_length(given) - cs_python_length(left);
    if (cs_python_text_equals(cs_python_item(left, 0), "-c") &&
        cs_python_text_equals(cs_python_item(given, place - 1), "-c"))
        add_words_of_text(names, cs_python_item(given, place));
}

/* When a script ends it loses `__file__`, but its loader still has the path. */
void cs_module_source(uintptr_t module, char *path, size_t capacity) {
    uintptr_t file = cs_python_attribute(module, "__file__");
    if (!file) file = cs_python_attribute(cs_python_attribute(module, "__loader__"), "path");
    cs_python_text(file, path, capacity);
}

/* The code of a module's top level is freed once it has run, and the names that only it used with
 * it. */
static void add_source(struct cs_code_names *names, uintptr_t module) {
    enum { LARGEST_SOURCE = 2 << 20 };
    char path[CS_PATH_SIZE];
    cs_module_source(module, path, sizeof path);
    struct cs_sum *uses = *path ? cs_totals_add(&names->files, hash_of(path), 0, 1) : NULL;
    struct cs_file_info info;
    if (!uses || uses->blocks > 1 || !cs_os_file_info(path, &info) || info.size > LARGEST_SOURCE)
        return;
    cs_file source = cs_os_open(path);
    if (source < 0) return;
    add_words_of_file(names, source);
    cs_os_close(source);
}

static bool is_known(const struct cs_code_names *names, const char *name) {
    return cs_totals_find(&names->words, hash_of(name));
}

bool cs_is_code_name(struct cs_code_names *names, const char *name, uintptr_t module) {
    if (!*name) return false;
    if (!is_known(names, name)) add_source(names, module);
    if (!is_known(names, name))
        add_source(names, cs_python_lookup(cs_python_modules(), "__main__"));
    if (!is_known(names, name) && !names->has_functions) {
        names->has_functions = true;
        add_functions(names);
        add_typed_code(names);
    }
    return is_known(names, name);
}

void cs_code_names_free(struct cs_code_names *names) {
    cs_totals_free(&names->words);
    cs_totals_free(&names->files);
}
