// Calls a function in a shared library that has been closed.
// build: -O2 -g -fomit-frame-pointer -ldl
// signal: SIGSEGV
#include <dlfcn.h>

typedef int (*entry_point)(void);

__attribute__((noinline)) int run_plugin(entry_point entry) {
    return entry() + 1; // frame 0
}

int main(void) {
    // A part of glibc that nothing else keeps loaded.
    void *library = dlopen("libBrokenLocale.so.1", RTLD_NOW);
    if (!library) return 2;
    entry_point entry = (entry_point)dlsym(library, "__ctype_get_mb_cur_max");
    dlclose(library);
    return run_plugin(entry) + 1; // frame 1
}
