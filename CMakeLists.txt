cmake_minimum_required(VERSION 3.18)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9][0-9.]*[0-9]" version "${version_line}")
project(crashscope VERSION ${version} LANGUAGES C)

include(CheckCSourceCompiles)

# Sets `result` to whether the compiler's own macros meet this condition.
function(compiler_says condition result)
    check_c_source_compiles("#include <limits.h>
        #if ${condition}
        int main(void) { return 0; }
        #endif" ${result})
endfunction()

# The machine's name will not do: a 32-bit system often runs on a 64-bit kernel.
compiler_says("__x86_64__ && !__ILP32__" builds_x86_64)
compiler_says("__i386__" builds_i386)
compiler_says("__AARCH64EL__ && !__ILP32__" builds_aarch64)
set(arch "${CMAKE_SYSTEM_PROCESSOR} with this compiler")
foreach(candidate x86_64 i386 aarch64)
    if(builds_${candidate})
        set(arch ${candidate})
    endif()
endforeach()

string(TOLOWER "${CMAKE_SYSTEM_NAME}" os)
set(native ${PROJECT_SOURCE_DIR}/crashscope/native)
if(NOT EXISTS ${native}/arch/${arch}/${os}.c)
    message(FATAL_ERROR "crashscope has no port to ${os} on ${arch}")
endif()

add_library(crashscope SHARED)

# Adds the C files that match these patterns, which start from crashscope/native.
function(add_sources)
    list(TRANSFORM ARGN PREPEND ${native}/)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    target_sources(crashscope PRIVATE ${sources})
endfunction()

add_sources(*.c base/*.c capture/*.c cpython/*.c heap/*.c heap/*/*.c unwind/*.c os/${os}/*.c)
add_sources(arch/${arch}/registers.c arch/${arch}/${os}.c)
if(os STREQUAL linux)
    # The test of signal safety reads from these which function refers to which.
    target_compile_options(crashscope PRIVATE -ffunction-sections -fdata-sections)
    add_sources(arch/${arch}/signal_entry.c)
    set_source_files_properties(${native}/os/linux/lookup_hook.c PROPERTIES COMPILE_OPTIONS -O2)
endif()
string(REGEX REPLACE "x86_64|i386" x86 family ${arch})
add_sources(arch/${family}/calls.c arch/${family}/cpu.c arch/${family}/effects.c
    arch/${family}/encoding.c arch/${family}/${os}.c)
set_target_properties(crashscope PROPERTIES
    C_STANDARD 11 C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS ON)
target_include_directories(crashscope PRIVATE ${native} ${native}/include ${native}/arch/${arch})
target_compile_definitions(crashscope PRIVATE CS_VERSION="${PROJECT_VERSION}")
target_compile_options(crashscope PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wvla -Wstrict-prototypes
    -fasynchronous-unwind-tables -fno-strict-aliasing
    -fno-tree-slp-vectorize  # it moves the walkers' registers through memory
    -fno-stack-protector -U_FORTIFY_SOURCE)  # their failure paths are unsafe in a handler
include(${native}/os/${os}/build.cmake)

install(TARGETS crashscope LIBRARY DESTINATION crashscope/lib RUNTIME DESTINATION crashscope/lib)
install(FILES ${native}/include/crashscope.h DESTINATION crashscope/lib/include)
install(FILES ${native}/cmake/crashscope-config.cmake DESTINATION crashscope/lib/cmake/crashscope)
