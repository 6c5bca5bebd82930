# Debian's musl for i386, as tools/install-platform-tools unpacks it.
set(CMAKE_C_COMPILER gcc)
set(CMAKE_C_FLAGS_INIT "-m32 -Wl,-melf_i386 -specs $ENV{CRASHSCOPE_PYTHONS}/musl-i386/gcc.specs")
