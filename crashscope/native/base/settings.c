#include "base/settings.h"

#include "base/text.h"
#include "os/os.h"

struct cs_settings cs_settings;
const char *const cs_heap_names[] = {"off", "recent", "track", "check"};

bool cs_make_absolute(char *absolute, const char *path) {
    enum { SPARE = 32 };
    struct cs_text text = cs_text_in(absolute, CS_PATH_SIZE);
    if (!cs_os_is_absolute(path)) {
        cs_os_working_folder(absolute, CS_PATH_SIZE);
        text.length = strlen(absolute);
        if (text.length && !cs_ends_with(absolute, "/")) cs_text_add_char(&text, '/');
    }
    CS_TEXT_ADD(&text, cs_starts_with(path, "./") ? path + 2 : path);
    return text.length < CS_PATH_SIZE - SPARE;
}
