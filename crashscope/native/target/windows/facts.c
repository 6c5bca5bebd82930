/* The facts that only the loaded modules can tell. */
#include "os/os.h"
#include "target/libc.h"
#include "target/windows/images.h"

void cs_os_distribution(char *text, size_t capacity) {
    const char *(*wine)(void) = (const char *(*)(void))cs_export("ntdll.dll", "wine_get_version");
    struct cs_text name = cs_text_in(text, capacity);
    CS_TEXT_ADD(&name, wine ? "Wine " : "Windows", wine ? wine() : "");
}

/* We bring msvcrt with us, so it says nothing of the program. */
void cs_os_libc(char *text, size_t capacity) {
    cs_copy_string(text, cs_export("ucrtbase.dll", "malloc") ? "ucrt" : "msvcrt", capacity);
}
