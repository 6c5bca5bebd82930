cmake_minimum_required(VERSION 3.18)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9][0-9.]*[0-9]" version "${version_line}")
project(crashscope VERSION ${version} LANGUAGES C)

string(TOLOWER "${CMAKE_SYSTEM_NAME}" os)
string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" arch)
set(native ${PROJECT_SOURCE_DIR}/crashscope/native)
if(NOT EXISTS ${native}/arch/${arch}/${os}.c)
    message(FATAL_ERROR "crashscope has no port to ${os} on ${arch}")
endif()

file(GLOB sources CONFIGURE_DEPENDS
    ${native}/*.c ${native}/base/*.c ${native}/capture/*.c ${native}/cpython/*.c
    ${native}/heap/*.c ${native}/heap/*/*.c ${native}/unwind/*.c
    ${native}/os/${os}/*.c ${native}/os/${os}/*/*.c ${native}/arch/${arch}/*.c)
add_library(crashscope SHARED ${sources})
set_target_properties(crashscope PROPERTIES
    C_STANDARD 11 C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS ON)
target_include_directories(crashscope PRIVATE ${native} ${native}/include ${native}/arch/${arch})
target_compile_definitions(crashscope PRIVATE
    _GNU_SOURCE _FILE_OFFSET_BITS=64 CS_VERSION="${PROJECT_VERSION}")
target_compile_options(crashscope PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wvla -Wstrict-prototypes
    -fasynchronous-unwind-tables -fno-strict-aliasing
    -fno-stack-protector -U_FORTIFY_SOURCE)  # their failure paths are unsafe in a handler
target_link_libraries(crashscope PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(crashscope PRIVATE
    LINKER:-z,now        # no lazy binding in a handler
    LINKER:-z,nodelete   # the program keeps pointers to our hooks
    LINKER:-Bsymbolic LINKER:--build-id LINKER:--eh-frame-hdr LINKER:--no-undefined)

install(TARGETS crashscope LIBRARY DESTINATION crashscope/lib RUNTIME DESTINATION crashscope/lib)
install(FILES ${native}/include/crashscope.h DESTINATION crashscope/lib/include)
