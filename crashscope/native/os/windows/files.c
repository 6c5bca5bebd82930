#include "os/os.h"
#include "os/windows/system.h"

enum { NAME_COLLISION = (int32_t)0xc0000035, SHARED = 7 };

/* Handles do not run out. */
void cs_os_allow_closing_descriptors(void) {}

static cs_file open_file(const char *path, ACCESS_MASK access, ULONG disposition, ULONG options,
                         SECURITY_DESCRIPTOR *security) {
    WCHAR wide[CS_PATH_SIZE];
    USHORT size = cs_to_kernel_path(wide, path);
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes,
                                    .ObjectName = &(UNICODE_STRING){size, size, wide},
                                    .Attributes = OBJ_CASE_INSENSITIVE,
                                    .SecurityDescriptor = security};
    HANDLE file;
    if (!size) return CS_FILE_FAILED;
    NTSTATUS status = NtCreateFile(&file, access | SYNCHRONIZE, &attributes, &(IO_STATUS_BLOCK){0},
                                   NULL, FILE_ATTRIBUTE_NORMAL, SHARED, disposition,
                                   options | FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
    if (NT_SUCCESS(status)) return (cs_file)file;
    return status == NAME_COLLISION ? CS_FILE_EXISTS : CS_FILE_FAILED;
}

static cs_file open_existing(const char *path, ACCESS_MASK access) {
    return open_file(path, access, FILE_OPEN, FILE_NON_DIRECTORY_FILE, NULL);
}

cs_file cs_os_create(const char *path) {
    _Alignas(8) char user[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE], storage[2 * sizeof user];
    ACL *list = (ACL *)storage;
    SECURITY_DESCRIPTOR only_user = {.Revision = SECURITY_DESCRIPTOR_REVISION,
                                     .Control = SE_DACL_PRESENT | SE_DACL_PROTECTED,
                                     .Dacl = list};
    HANDLE own_token = (HANDLE)-4;
    bool known =
        NT_SUCCESS(NtQueryInformationToken(own_token, TokenUser, user, sizeof user, &(ULONG){0})) &&
        NT_SUCCESS(RtlCreateAcl(list, sizeof storage, ACL_REVISION)) &&
        NT_SUCCESS(RtlAddAccessAllowedAce(list, ACL_REVISION, FILE_ALL_ACCESS,
                                          ((TOKEN_USER *)user)->User.Sid));
    return open_file(path, FILE_GENERIC_WRITE, FILE_CREATE, FILE_NON_DIRECTORY_FILE,
                     known ? &only_user : NULL);
}

cs_file cs_os_open_to_append(const char *path) { return open_existing(path, FILE_APPEND_DATA); }
cs_file cs_os_open(const char *path) { return open_existing(path, FILE_GENERIC_READ); }
void cs_os_close(cs_file file) { NtClose((HANDLE)file); }

static bool change(const char *path, FILE_INFORMATION_CLASS kind, void *how, size_t size) {
    cs_file file = open_existing(path, DELETE);
    if (file < 0) return false;
    NTSTATUS status =
        NtSetInformationFile((HANDLE)file, &(IO_STATUS_BLOCK){0}, how, (ULONG)size, kind);
    cs_os_close(file);
    return NT_SUCCESS(status);
}

void cs_os_remove(const char *path) {
    change(path, FileDispositionInformation, &(BOOLEAN){true}, sizeof(BOOLEAN));
}

/* This fails while a reader has the old file open, which it does only for a moment. */
bool cs_os_rename(const char *from, const char *to) {
    enum { TRIES = 20, PAUSE_US = 5000 };
    struct {
        BOOLEAN replace;
        HANDLE folder;
        ULONG size;
        WCHAR name[CS_PATH_SIZE];
    } target = {.replace = true};
    target.size = cs_to_kernel_path(target.name, to);
    for (int tries = 0; tries < TRIES; tries++, cs_os_sleep_us(PAUSE_US))
        if (change(from, FileRenameInformation, &target, sizeof target)) return true;
    return false;
}

size_t cs_os_read(cs_file file, void *data, size_t size) {
    DWORD count;
    return ReadFile((HANDLE)file, data, (DWORD)size, &count, NULL) ? count : 0;
}

bool cs_read_at(cs_file file, uint64_t offset, void *data, size_t size) {
    return SetFilePointerEx((HANDLE)file, (LARGE_INTEGER){.QuadPart = (int64_t)offset}, NULL,
                            FILE_BEGIN) &&
           cs_os_read(file, data, size) == size;
}

bool cs_os_write(cs_file file, const void *data, size_t size) {
    DWORD count;
    for (size_t done = 0; done < size; done += count)
        if (!WriteFile((HANDLE)file, (const char *)data + done, (DWORD)(size - done), &count,
                       NULL) ||
            !count)
            return false;
    return true;
}

/* In a crash, isolation.c cancels a write that nobody reads. */
bool cs_os_write_error(const char *data, size_t size) {
    HANDLE error = GetStdHandle(STD_ERROR_HANDLE);
    WCHAR wide[CS_PATH_SIZE];
    ULONG wide_size;
    /* A console would take our bytes for its own code page's. */
    if (size <= CS_COUNT(wide) && GetConsoleMode(error, &(DWORD){0}) &&
        NT_SUCCESS(RtlUTF8ToUnicodeN(wide, sizeof wide, &wide_size, data, (ULONG)size)))
        return WriteConsoleW(error, wide, wide_size / 2, &(DWORD){0}, NULL);
    return cs_os_write((cs_file)error, data, size);
}

bool cs_os_file_info(const char *path, struct cs_file_info *info) {
    cs_file file = open_existing(path, FILE_READ_ATTRIBUTES);
    if (file < 0) return false;
    FILE_NETWORK_OPEN_INFORMATION facts;
    bool regular = GetFileType((HANDLE)file) == FILE_TYPE_DISK &&
                   NT_SUCCESS(NtQueryInformationFile((HANDLE)file, &(IO_STATUS_BLOCK){0}, &facts,
                                                     sizeof facts, FileNetworkOpenInformation));
    if (regular)
        *info = (struct cs_file_info){(uint64_t)facts.EndOfFile.QuadPart,
                                      cs_to_unix_time(facts.LastWriteTime.QuadPart)};
    cs_os_close(file);
    return regular;
}

void cs_os_list_folder(const char *path, void (*visit)(const char *name, void *state),
                       void *state) {
    cs_file folder = open_file(path, FILE_LIST_DIRECTORY, FILE_OPEN, FILE_DIRECTORY_FILE, NULL);
    if (folder < 0) return;
    _Alignas(8) char entries[8192];
    while (NtQueryDirectoryFile((HANDLE)folder, NULL, NULL, NULL, &(IO_STATUS_BLOCK){0}, entries,
                                sizeof entries, FileDirectoryInformation, false, NULL,
                                false) == 0) {
        for (size_t at = 0, step = 1; step; at += step) {
            const FILE_DIRECTORY_INFORMATION *entry = (const void *)(entries + at);
            char name[1024];
            cs_from_wide(name, sizeof name, entry->FileName, entry->FileNameLength / 2);
            if (name[0] != '.') visit(name, state);
            step = entry->NextEntryOffset;
        }
    }
    cs_os_close(folder);
}
