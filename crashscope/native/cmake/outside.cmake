# The unwinder, the CPython reader and the dump writer once more, for a target that is another
# process or a core file; see target/target.h. This library has no hooks and no signal handler.
set(shared_with_outside
    "^(base|unwind|cpython|target|capture/format)/"
    "/outside/"
    "^entry/linux/signals/fatal_signals.c"
    "^arch/[^/]+/registers.c"
    "^os/(memory|paths|spill|linux/(facts|files|kernel|pages)).c"
    "^state/(settings|thread).c"
    "^heap/(model/features|recent/recent|sample/peak|stacks/(code_cache|locations|sites)).c"
    "^heap/(profile/(history|pressure|profile)|tables/(mapped|samples|stack_tree|totals)).c"
    "^capture/sections/(allocations|annotations|heap|heap_sites|relatives|tasks|thread_names|tracked_stacks).c"
    "^capture/(steps|sections/(environment|(gcc_)?exception|fault|freed_objects|neighbours|threads)).c")
# One at a time, since an older CMake allows only nine groups in an expression.
foreach(pattern IN LISTS shared_with_outside)
    set(matches ${port_sources})
    list(FILTER matches INCLUDE REGEX "${pattern}")
    list(APPEND outside_sources ${matches})
endforeach()
list(REMOVE_DUPLICATES outside_sources)
list(FILTER outside_sources EXCLUDE REGEX "/(inside|glibc|musl)/|^capture/format/output.c")

add_native_library(crashscope-outside ${outside_sources})
target_compile_definitions(crashscope-outside PRIVATE
    CS_OUTSIDE=1 _GNU_SOURCE _FILE_OFFSET_BITS=64)
# Its time goes to the callbacks and to one function, so the rest is compiled the quick way.
set_source_files_properties(${native}/target/outside/memory.c PROPERTIES COMPILE_OPTIONS -O2)
target_compile_options(crashscope-outside PRIVATE -O1 -g1)
# Of the heap's files it needs only the readers, and the linker drops the rest.
target_compile_options(crashscope-outside PRIVATE -ffunction-sections -fdata-sections)
target_link_options(crashscope-outside PRIVATE LINKER:--gc-sections)
target_link_options(crashscope-outside PRIVATE LINKER:--build-id LINKER:--no-undefined)
install(TARGETS crashscope-outside LIBRARY DESTINATION crashscope/lib)
