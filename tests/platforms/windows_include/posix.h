/* As much of POSIX as lets more of the shared cases build for Windows unchanged. */
#include <malloc.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C"
#endif
    __attribute__((dllimport)) void Sleep(unsigned long milliseconds);

#define pause() Sleep(20)
#define sigset_t int
#define sigfillset(set) (void)(set)
