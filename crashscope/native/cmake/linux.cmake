# musl cannot load a library with initial-exec variables late, and its other models never allocate.
if(builds_for_glibc)
    target_compile_options(crashscope PRIVATE -ftls-model=initial-exec)  # others may allocate
    # Else a preloaded library starts last, and misses what the constructors of the others do.
    target_link_options(crashscope PRIVATE LINKER:-z,initfirst)
endif()

# A sanitizer's allocator records its callers by frame pointers, and the tracker stands in between.
set_source_files_properties(${native}/heap/track/tracker.c ${native}/heap/track/resizing.c
    PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)
# Its hook must end in a tail call.
set_source_files_properties(${native}/entry/linux/hooks/lookup_hook.c PROPERTIES COMPILE_OPTIONS -O2)
# The tests of signal safety and of the layers read from these which function refers to which.
target_compile_options(crashscope PRIVATE -ffunction-sections -fdata-sections)

target_compile_definitions(crashscope PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(crashscope PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(crashscope PRIVATE
    LINKER:-z,now        # no lazy binding in a handler
    LINKER:-z,nodelete   # the program keeps pointers to our hooks
    LINKER:-Bsymbolic LINKER:--build-id LINKER:--eh-frame-hdr LINKER:--no-undefined)

include(${native}/cmake/outside.cmake)
