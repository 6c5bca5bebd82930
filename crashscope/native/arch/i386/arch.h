#pragma once

#include "base/base.h"

#define CS_ARCH_NAME "i386"
#define CS_PC_NAME "eip"

enum { CS_REGISTER_SP = 4, CS_REGISTER_FP = 5, CS_REGISTER_RA = 8, CS_REGISTER_COUNT = 9 };

/* ebx, ebp, esi, edi. */
#define CS_CALLEE_SAVED 0xe8U

#include "arch/x86/x86.h"
