# Debian's musl for arm64, as tools/install-platform-tools unpacks it.
include(${CMAKE_CURRENT_LIST_DIR}/aarch64.cmake)
# The cross compiler's own atomics need glibc.
set(CMAKE_C_FLAGS_INIT "-mno-outline-atomics -specs $ENV{CRASHSCOPE_PYTHONS}/musl-aarch64/gcc.specs")
