# A function that returns a handle has no `restype`, so the handle loses its upper half.
# report: https://github.com/Roger/escrotum/pull/22
# batch: 3
# python: 3.12
# says: cut to 32 bits & restype
# never: maintainers
import ctypes

libc = ctypes.CDLL("libc.so.6")

def first_entry(folder):
    listing = libc.opendir(folder)
    return libc.readdir(listing)

first_entry(b".")
