#include "arch.h"

const char *const cs_register_names[] = {"eax", "ecx", "edx", "ebx", "esp",
                                         "ebp", "esi", "edi", NULL};
