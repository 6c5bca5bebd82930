/* The parts of os.h that are the same on every system. */
#include "base/text.h"
#include "os/os.h"

bool cs_make_absolute(char *absolute, const char *path) {
    enum { SPARE = 32 };
    struct cs_text text = cs_text_in(absolute, CS_PATH_SIZE);
    if (!cs_os_is_absolute(path)) {
        cs_os_working_folder(absolute, CS_PATH_SIZE);
        text.length = strlen(absolute);
        if (cs_path_char(path[0]) == '/')
            cs_text_cut(&text, strcspn(absolute, "/")); /* to the drive */
        else if (text.length && !cs_ends_with(absolute, "/"))
            cs_text_add_char(&text, '/');
    }
    cs_text_add_path(&text, cs_after_path(path, "./") ? path + 2 : path);
    return text.length < CS_PATH_SIZE - SPARE;
}

void cs_os_read_start(const char *path, char *text, size_t capacity) {
    cs_file file = cs_os_open(path);
    text[file < 0 ? 0 : cs_os_read(file, text, capacity - 1)] = '\0';
    if (file >= 0) cs_os_close(file);
}
