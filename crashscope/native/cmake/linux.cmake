add_sources(os/linux/heap/*.c)

compiler_says("__GLIBC__" builds_for_glibc)
if(builds_for_glibc)
    add_sources(os/linux/glibc/*.c)
    target_compile_options(crashscope PRIVATE -ftls-model=initial-exec)  # others may allocate
    # Else a preloaded library starts last, and misses what the constructors of the others do.
    target_link_options(crashscope PRIVATE LINKER:-z,initfirst)
else()
    # musl cannot load a library with initial-exec variables late, and its other models never allocate.
    add_sources(os/linux/musl/*.c)
endif()

# A sanitizer's allocator records its callers by frame pointers, and these files stand in between.
set_source_files_properties(${native}/os/linux/heap_hooks.c ${native}/heap/track/tracker.c
    ${native}/os/linux/heap/extension_hooks.c PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)

target_compile_definitions(crashscope PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(crashscope PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(crashscope PRIVATE
    LINKER:-z,now        # no lazy binding in a handler
    LINKER:-z,nodelete   # the program keeps pointers to our hooks
    LINKER:-Bsymbolic LINKER:--build-id LINKER:--eh-frame-hdr LINKER:--no-undefined)
