# A function outlives the library object that it came from, which closes the library.
# report: https://github.com/Kozea/cairocffi/pull/79
# batch: 4
# python: 3.11
# requires: cffi==1.16.0
# says: unloaded
# never: maintainers
import cffi

def load_version():
    ffi = cffi.FFI()
    ffi.cdef("const char *BZ2_bzlibVersion(void);")
    library = ffi.dlopen("libbz2.so.1.0")
    function = library.BZ2_bzlibVersion
    ffi.dlclose(library)
    return function

load_version()()
