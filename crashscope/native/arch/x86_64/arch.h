#pragma once

#include "base/base.h"

#define CS_ARCH_NAME "x86_64"
#define CS_PC_NAME "rip"

enum { CS_REGISTER_FP = 6, CS_REGISTER_SP = 7, CS_REGISTER_RA = 16, CS_REGISTER_COUNT = 17 };

/* rbx, rbp, r12 to r15. */
#define CS_CALLEE_SAVED 0xf048U

#include "arch/x86/x86.h"
