/* What a dump says about the process and the system. */
#include "os/os.h"
#include "os/windows/system.h"

const char cs_os_name[] = "windows";

void cs_os_program_path(char *path, size_t capacity) {
    cs_peek_path(path, capacity, (uintptr_t)&cs_process_block()->ProcessParameters->ImagePathName);
}

void cs_os_program_path_as_started(char *path, size_t capacity) {
    cs_os_program_path(path, capacity);
}

void cs_os_working_folder(char *path, size_t capacity) {
    enum { CURRENT_DIRECTORY = 0x38 };
    cs_peek_path(path, capacity,
                 (uintptr_t)cs_process_block()->ProcessParameters + CURRENT_DIRECTORY);
}

/* Only the program itself can send it a signal. */
void cs_os_process_name(uint32_t process, char *name, size_t capacity) {
    (void)process;
    cs_copy_string(name, "", capacity);
}

void cs_os_kernel(char *text, size_t capacity) {
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    struct cs_text kernel = cs_text_in(text, capacity);
    if (!NT_SUCCESS(RtlGetVersion(&version))) return;
    DWORD parts[] = {version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber};
    for (size_t i = 0; i < CS_COUNT(parts); i++) {
        if (i) cs_text_add_char(&kernel, '.');
        cs_text_add_decimal(&kernel, parts[i]);
    }
}

/* Only `crashscope run` passes settings this way. */
const char *cs_os_variable(const char *name) {
    (void)name;
    return "";
}

/* Each folder has a long and a short name, and paths hold either. */
static void find_home(const WCHAR *variable, char (*spellings)[CS_PATH_SIZE]) {
    WCHAR home[MAX_PATH] = {0}, other[MAX_PATH] = {0};
    GetEnvironmentVariableW(variable, home, CS_COUNT(home));
    GetShortPathNameW(home, other, CS_COUNT(other));
    if (wcscmp(home, other) == 0) GetLongPathNameW(home, other, CS_COUNT(other));
    for (size_t i = 0; i < 2; i++) {
        cs_from_wide_path(spellings[i], CS_PATH_SIZE, i ? other : home, MAX_PATH);
        if (!cs_os_is_absolute(spellings[i]) || !spellings[i][3]) spellings[i][0] = '\0';
    }
}

void cs_os_find_folders(struct cs_folders *folders) {
    WCHAR temporary[MAX_PATH + 1] = {0};
    GetTempPathW(CS_COUNT(temporary), temporary);
    cs_from_wide_path(folders->temporary, CS_PATH_SIZE, temporary, CS_COUNT(temporary));
    find_home(L"USERPROFILE", folders->homes);
    find_home(L"HOME", folders->homes + 2); /* MSYS2 has its own */
}
