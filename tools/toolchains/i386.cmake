# Debian's g++-12-multilib. Its gcc-multilib, which only links in the kernel's headers, conflicts
# with the cross compilers.
set(CMAKE_C_COMPILER gcc)
set(CMAKE_C_FLAGS_INIT "-m32 -idirafter /usr/include/x86_64-linux-gnu")
