if(NOT MINGW OR NOT CMAKE_C_COMPILER_ID STREQUAL "GNU")
    message(FATAL_ERROR "On Windows, crashscope is built with MinGW-w64's gcc")
endif()

set_target_properties(crashscope PROPERTIES PREFIX "")
target_compile_definitions(crashscope PRIVATE
    CS_PLATFORM="base/windows/platform.h" _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN)
target_compile_options(crashscope PRIVATE
    -fno-reorder-functions -fno-reorder-blocks-and-partition  # see CS_IN_SECTION
    -Wno-attributes)  # visibility means nothing here
target_link_libraries(crashscope PRIVATE ntdll)
target_link_options(crashscope PRIVATE -static-libgcc LINKER:--build-id)
install(FILES $<TARGET_LINKER_FILE:crashscope> DESTINATION crashscope/lib)
