cmake_minimum_required(VERSION 3.20)
project(launch VERSION 0.2.0 DESCRIPTION "A job launcher for HPC that places, submits and follows" LANGUAGES CXX)

option(LAUNCH_TESTS "Build the tests and benchmarks" OFF)
option(LAUNCH_STATIC "Link statically; scripts/build-static does this" OFF)
option(LAUNCH_UNITY "Compile each part's files together: much faster from scratch, slower after a small change" ON)
option(LAUNCH_FUZZ "Build the libFuzzer target; scripts/fuzz does this" OFF)
option(LAUNCH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Designated initialisers leave fields to their defaults on purpose. GCC 12 reports overlap in plain string
# concatenation (its bug 105329), and takes the maps inside such temporaries for uninitialised.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>"
                    $<$<BOOL:${LAUNCH_WERROR}>:-Werror>)

include(cmake/libraries.cmake)
add_subdirectory(src)
include(cmake/packaging.cmake)

if(LAUNCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
