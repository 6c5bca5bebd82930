# find_package(crashscope) gives the target crashscope::crashscope.
# `crashscope flags --cmake-dir` prints this folder, for -Dcrashscope_DIR.
if(NOT TARGET crashscope::crashscope)
    get_filename_component(_crashscope_folder "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
    add_library(crashscope::crashscope SHARED IMPORTED)
    set_target_properties(crashscope::crashscope PROPERTIES
        IMPORTED_LOCATION "${_crashscope_folder}/libcrashscope${CMAKE_SHARED_LIBRARY_SUFFIX}"
        INTERFACE_INCLUDE_DIRECTORIES "${_crashscope_folder}/include")
    if(WIN32)
        set_target_properties(crashscope::crashscope PROPERTIES
            IMPORTED_LOCATION "${_crashscope_folder}/crashscope.dll"
            IMPORTED_IMPLIB "${_crashscope_folder}/libcrashscope.dll.a")
    endif()
    unset(_crashscope_folder)
endif()
