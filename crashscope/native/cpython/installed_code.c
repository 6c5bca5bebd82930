#include "cpython/installed_code.h"

enum kind { IN_PACKAGES, IN_STANDARD, IN_STANDARD_ON_WINDOWS };

static const struct {
    enum kind kind;
    const char *pattern;
} rows[] = {
#define PACKAGES(pattern) {IN_PACKAGES, pattern},
#define STANDARD(pattern) {IN_STANDARD, pattern},
#define STANDARD_ON_WINDOWS(pattern) {IN_STANDARD_ON_WINDOWS, pattern},
#include "installed_code.inc"
};

/* What follows the pattern, if the text starts with it; else NULL. */
static const char *after_pattern(const char *text, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '#' && *text >= '0' && *text <= '9')
            text += strspn(text, "0123456789._abcdefghijklmnopqrstuvwxyz");
        else if (*pattern == '#' || cs_path_char(*text++) != *pattern)
            return NULL;
    }
    return text;
}

/* What follows the first match of the first row of this kind that has one, or NULL. */
static const char *after_any(const char *path, enum kind kind) {
    for (size_t i = 0; i < CS_COUNT(rows); i++) {
        const char *pattern = rows[i].pattern, *rest;
        for (const char *at = path; rows[i].kind == kind && *at; at++)
            if (cs_path_char(*at) == *pattern && (rest = after_pattern(at, pattern))) return rest;
    }
    return NULL;
}

size_t cs_packages_folder_length(const char *path) {
    const char *rest = after_any(path, IN_PACKAGES);
    return rest ? (size_t)(rest - path) - strlen("/") : 0;
}

bool cs_is_installed_code(const char *path) {
    bool has_drive = path[0] && path[1] == ':';
    return after_any(path, IN_PACKAGES) || after_any(path, IN_STANDARD) ||
           (has_drive && after_any(path, IN_STANDARD_ON_WINDOWS));
}
