/* Between our text and the system's. */
#include "os/os.h"
#include "os/windows/system.h"

/* The loader's strings lie in the heap, which may be damaged. Returns how many bytes were there. */
static size_t copy_readable(void *copy, uintptr_t address, size_t size) {
    enum { UNREADABLE = 256 };
    size_t done = 0;
    for (uint32_t byte;
         done < size && (byte = cs_arch_load_8(address + done, UNREADABLE)) != UNREADABLE;)
        ((uint8_t *)copy)[done++] = (uint8_t)byte;
    return done;
}

void cs_from_wide(char *text, size_t capacity, const WCHAR *wide, size_t length) {
    WCHAR copy[CS_PATH_SIZE / 2];
    ULONG size = 0;
    length = copy_readable(copy, (uintptr_t)wide, CS_MIN(length, CS_COUNT(copy)) * 2) / 2;
    RtlUnicodeToUTF8N(text, (ULONG)capacity - 1, &size, copy, (ULONG)wcsnlen(copy, length) * 2);
    text[CS_MIN(size, capacity - 1)] = '\0';
}

static void drop(char *text, size_t count) {
    memmove(text, text + count, strlen(text + count) + 1);
}

void cs_from_wide_path(char *path, size_t capacity, const WCHAR *wide, size_t length) {
    cs_from_wide(path, capacity, wide, length);
    for (char *at = path; *at; at++) *at = cs_path_char(*at);
    if (cs_starts_with(path, "//?/UNC/"))
        drop(path + 2, strlen("?/UNC/"));
    else if (cs_starts_with(path, "//?/"))
        drop(path, strlen("//?/"));
    length = strlen(path);
    if (length > strlen("C:/") && path[length - 1] == '/') path[length - 1] = '\0';
}

void cs_peek_path(char *path, size_t capacity, uintptr_t address) {
    UNICODE_STRING string = {0};
    copy_readable(&string, address, sizeof string);
    cs_from_wide_path(path, capacity, string.Buffer, string.Length / 2U);
}

bool cs_os_is_absolute(const char *path) {
    return path[0] &&
           (path[1] == ':' ? cs_path_char(path[2]) == '/'
                           : cs_path_char(path[0]) == '/' && cs_path_char(path[1]) == '/');
}

/* The kernel knows neither "." nor "..", and Win32 takes locks to resolve them. */
USHORT cs_to_kernel_path(WCHAR wide[CS_PATH_SIZE], const char *path) {
    char absolute[CS_PATH_SIZE];
    if (!cs_make_absolute(absolute, path)) return 0;
    bool is_verbatim = cs_starts_with(absolute, "//?/");
    CS_TEXT(text, CS_PATH_SIZE);
    CS_TEXT_ADD(&text, absolute[0] == '/' && !is_verbatim ? "\\??\\UNC" : "\\??");
    size_t root = 0;
    for (const char *part = absolute + (is_verbatim ? 3 : 0); *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length > 2 || strspn(part, ".") < length) {
            cs_text_add_char(&text, '\\');
            cs_text_add_bytes(&text, part, length);
            if (!root) root = text.length;
        } else if (length == 2 && root && text.length > root) {
            cs_text_cut(&text, (size_t)(strrchr(text.data, '\\') - text.data));
        }
        part += length;
    }
    ULONG size = 0;
    NTSTATUS status =
        RtlUTF8ToUnicodeN(wide, CS_PATH_SIZE * 2, &size, text.data, (ULONG)text.length);
    return NT_SUCCESS(status) ? (USHORT)size : 0;
}
