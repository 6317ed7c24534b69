cmake_minimum_required(VERSION 3.20)
project(launch VERSION 0.2.0 DESCRIPTION "A job launcher for HPC that places, submits and follows" LANGUAGES CXX)

option(LAUNCH_TESTS "Build the tests and benchmarks" OFF)
option(LAUNCH_STATIC "Link statically; scripts/build-static does this" OFF)
option(LAUNCH_UNITY "Compile each folder's files together: much faster from scratch, slower after a small change" ON)
option(LAUNCH_FUZZ "Build the libFuzzer target; scripts/fuzz does this" OFF)
option(LAUNCH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# What scripts/run and scripts/test build: it compiles in half the time.
set(CMAKE_CXX_FLAGS_QUICK "-Og -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Designated initialisers leave fields to their defaults on purpose. GCC 12 reports overlap in plain string
# concatenation (its bug 105329), and takes the maps inside such temporaries for uninitialised.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>"
                    $<$<BOOL:${LAUNCH_WERROR}>:-Werror>)

# Nearly every file needs these, so they are compiled once.
set(common_headers <algorithm> <array> <cmath> <functional> <map> <memory> <optional> <set> <string> <string_view>
                   <variant> <vector> <fmt/core.h>)

include(cmake/libraries.cmake)
add_subdirectory(src)
include(cmake/packaging.cmake)

if(LAUNCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
