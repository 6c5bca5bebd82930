#include <errno.h>
#include <sys/stat.h>

#include "heap/model/system.h"

bool cs_os_describe_descriptor(int descriptor, struct cs_descriptor_facts *facts) {
    int saved = errno;
    struct stat status;
    bool open = fstat(descriptor, &status) == 0;
    errno = saved;
    if (!open) return false;
    facts->identity = cs_hash_mix(cs_hash_mix(0, status.st_dev), status.st_ino);
    facts->type = S_ISREG(status.st_mode)                              ? "file"
                  : S_ISDIR(status.st_mode)                            ? "folder"
                  : S_ISSOCK(status.st_mode)                           ? "socket"
                  : S_ISFIFO(status.st_mode)                           ? "pipe"
                  : S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ? "device"
                                                                       : "other";
    return true;
}
