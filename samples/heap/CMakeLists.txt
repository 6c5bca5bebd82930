# Two of the samples as a test suite. Both pass without crashscope.
cmake_minimum_required(VERSION 3.18)
project(samples C)
enable_testing()

foreach(name leak overflow)
    add_executable(${name} ${name}.c)
    target_compile_options(${name} PRIVATE -g)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
