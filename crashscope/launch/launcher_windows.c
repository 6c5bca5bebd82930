/* The `crashscope` command on Windows. It only starts `crashscope-python.exe` from its folder: a
 * package's entry points are the same on every system, and Linux needs the name for launcher.c. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

/* Ctrl-C reaches the child too, which decides. Ignoring it outright would be inherited. */
static BOOL WINAPI leave_to_child(DWORD event) {
    (void)event;
    return TRUE;
}

int main(void) {
    enum { LONGEST_PATH = 32768 };
    static const wchar_t name[] = L"\\crashscope-python.exe";
    static wchar_t path[LONGEST_PATH + sizeof name];
    GetModuleFileNameW(NULL, path, LONGEST_PATH);
    wchar_t *folder_end = wcsrchr(path, L'\\');
    memcpy(folder_end ? folder_end : path, name, sizeof name);

    STARTUPINFOW startup;
    PROCESS_INFORMATION child;
    GetStartupInfoW(&startup);
    SetConsoleCtrlHandler(leave_to_child, TRUE);
    if (!CreateProcessW(path, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &startup,
                        &child)) {
        fprintf(stderr, "crashscope: cannot run %ls: error %lu\n", path, GetLastError());
        return 127;
    }
    DWORD status = 1;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    return (int)status;
}
