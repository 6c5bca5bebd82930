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
if(NOT EXISTS ${native}/arch/${arch}/${os})
    message(FATAL_ERROR "crashscope has no port to ${os} on ${arch}")
endif()

# A file inside a folder that is named for a port is built only for that port.
string(REGEX REPLACE "x86_64|i386" x86 family ${arch})
compiler_says("__GLIBC__" builds_for_glibc)
set(libc musl)
if(builds_for_glibc)
    set(libc glibc)
endif()
set(other_ports linux windows glibc musl x86 x86_64 i386 aarch64)
list(REMOVE_ITEM other_ports ${os} ${libc} ${family} ${arch})
list(JOIN other_ports | other_ports)
file(GLOB_RECURSE port_sources RELATIVE ${native} CONFIGURE_DEPENDS ${native}/*.c)
list(FILTER port_sources EXCLUDE REGEX "/(${other_ports})/")

# The arguments after the name are its sources, relative to crashscope/native.
function(add_native_library name)
    list(TRANSFORM ARGN PREPEND ${native}/ OUTPUT_VARIABLE paths)
    add_library(${name} SHARED ${paths})
    set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
    target_include_directories(${name} PRIVATE ${native} ${native}/include ${native}/arch/${arch}
        ${PROJECT_SOURCE_DIR}/crashscope/tables)
    target_compile_definitions(${name} PRIVATE CS_VERSION="${PROJECT_VERSION}")
    target_compile_options(${name} PRIVATE
        -Wall -Wextra -Wshadow -Wconversion -Wvla -Wstrict-prototypes -fno-strict-aliasing)
endfunction()

# The library that is loaded into the program.
set(sources ${port_sources})
list(FILTER sources EXCLUDE REGEX "/outside/")
add_native_library(crashscope ${sources})
set_target_properties(crashscope PROPERTIES EXPORT_COMPILE_COMMANDS ON)
target_compile_options(crashscope PRIVATE
    -fasynchronous-unwind-tables
    -fno-tree-slp-vectorize  # it moves the walkers' registers through memory
    -fno-stack-protector -U_FORTIFY_SOURCE)  # their failure paths are unsafe in a handler
include(${native}/cmake/${os}.cmake)

install(TARGETS crashscope LIBRARY DESTINATION crashscope/lib RUNTIME DESTINATION crashscope/lib)
install(FILES ${native}/include/crashscope.h DESTINATION crashscope/lib/include)
install(FILES ${native}/cmake/crashscope-config.cmake DESTINATION crashscope/lib/cmake/crashscope)
