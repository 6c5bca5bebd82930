/* What the files of this folder share. The dump path calls only what goes straight to the kernel:
 * most of Win32 may take the heap's lock or the loader's, which a stopped thread could hold. */
#pragma once

#include <windows.h>

#include <winternl.h>

#include "arch.h"
#include "base/text.h"

/* Exports of ntdll that MinGW's headers do not declare. */
NTSTATUS NTAPI LdrLockLoaderLock(ULONG flags, ULONG *result, ULONG_PTR *cookie);
NTSTATUS NTAPI LdrUnlockLoaderLock(ULONG flags, ULONG_PTR cookie);
NTSTATUS NTAPI LdrRegisterDllNotification(ULONG flags, void *callback, void *state, void **cookie);
NTSTATUS NTAPI NtCreateThreadEx(HANDLE *thread, ACCESS_MASK access, void *attributes,
                                HANDLE process, LPTHREAD_START_ROUTINE function, void *argument,
                                ULONG flags, SIZE_T zero_bits, SIZE_T committed, SIZE_T reserved,
                                void *more);
NTSTATUS NTAPI NtDelayExecution(BOOLEAN alertable, LARGE_INTEGER *time);
NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE previous, ACCESS_MASK access,
                               ULONG attributes, ULONG flags, HANDLE *next);
NTSTATUS NTAPI NtQueryDirectoryFile(HANDLE folder, HANDLE event, void *routine, void *state,
                                    IO_STATUS_BLOCK *status, void *entries, ULONG size,
                                    FILE_INFORMATION_CLASS kind, BOOLEAN single,
                                    UNICODE_STRING *pattern, BOOLEAN restart);
NTSTATUS NTAPI NtQueryInformationToken(HANDLE token, TOKEN_INFORMATION_CLASS kind, void *answer,
                                       ULONG capacity, ULONG *size);
NTSTATUS NTAPI RtlAddAccessAllowedAce(ACL *list, ULONG revision, ACCESS_MASK access, PSID user);
NTSTATUS NTAPI RtlCreateAcl(ACL *list, ULONG size, ULONG revision);
NTSTATUS NTAPI RtlGetVersion(OSVERSIONINFOW *version);
NTSTATUS NTAPI RtlUnicodeToUTF8N(char *text, ULONG capacity, ULONG *size, const WCHAR *wide,
                                 ULONG wide_size);
NTSTATUS NTAPI RtlUTF8ToUnicodeN(WCHAR *wide, ULONG capacity, ULONG *size, const char *text,
                                 ULONG text_size);
NTSTATUS NTAPI RtlWaitOnAddress(const void *word, const void *expected, SIZE_T size,
                                LARGE_INTEGER *time);
void NTAPI RtlWakeAddressAll(const void *word);

/* A thread's environment block. */
enum {
    CS_TEB_STACK_TOP = 0x08,
    CS_TEB_STACK_LIMIT = 0x10, /* of what is committed */
    CS_TEB_SELF = 0x30,
    CS_TEB_THREAD_LOCALS = 0x58,
    CS_TEB_PROCESS = 0x60,
    CS_TEB_LAST_ERROR = 0x68,
    CS_TEB_STACK_BOTTOM = 0x1478,
    CS_TEB_SIZE = 0x2000,
};

CS_INLINE uintptr_t *cs_teb_field(size_t offset) {
    uintptr_t block;
    __asm__("mov %%gs:%c1, %0" : "=r"(block) : "i"(CS_TEB_SELF));
    return (uintptr_t *)(block + offset);
}

CS_INLINE PEB *cs_process_block(void) { return (PEB *)*cs_teb_field(CS_TEB_PROCESS); }

/* Hooks must leave this as the program's call left it. */
CS_INLINE DWORD *cs_last_error(void) { return (DWORD *)cs_teb_field(CS_TEB_LAST_ERROR); }

/* The loader's own threads have none, nor has a thread at its very start and end. */
CS_INLINE bool cs_has_thread_locals(void) { return *cs_teb_field(CS_TEB_THREAD_LOCALS); }

/* Windows counts tenths of microseconds from 1601. */
CS_INLINE int64_t cs_to_unix_time(int64_t ticks) { return ticks / 10000000 - 11644473600; }

/* paths.c. Our text is UTF-8, and our paths have forward slashes. */

/* Takes at most `length` characters, by peeking. */
void cs_from_wide(char *text, size_t capacity, const WCHAR *wide, size_t length);
void cs_from_wide_path(char *path, size_t capacity, const WCHAR *wide, size_t length);

/* Reads the UNICODE_STRING at this address. */
void cs_peek_path(char *path, size_t capacity, uintptr_t string);

/* As the kernel wants it. Returns its size in bytes, or 0. */
USHORT cs_to_kernel_path(WCHAR wide[CS_PATH_SIZE], const char *path);

/* files.c */
bool cs_read_at(intptr_t file, uint64_t offset, void *data, size_t size);

/* CPU/context.c */
void cs_context_read(const CONTEXT *context, struct cs_registers *registers);

/* Takes over the registers that a return to `saved` needs. */
void cs_context_return_to(CONTEXT *context, const CONTEXT *saved);
