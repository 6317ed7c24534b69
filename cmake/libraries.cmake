# The libraries, each as a target library_NAME.
foreach(library fmt spdlog toml hwloc cli11 json re2 csv xxhash)
  add_library(library_${library} INTERFACE)
endforeach()

# libcsv has neither a CMake package nor a pkg-config file.
find_path(csv_headers csv.h REQUIRED)
target_include_directories(library_csv SYSTEM INTERFACE ${csv_headers})

# xxHash is used as a header alone.
find_path(xxhash_headers xxhash.h REQUIRED)
target_include_directories(library_xxhash SYSTEM INTERFACE ${xxhash_headers})

if(NOT LAUNCH_STATIC)
  find_library(csv_library csv REQUIRED)
  target_link_libraries(library_csv INTERFACE ${csv_library})
  find_package(CLI11 2.1 REQUIRED)
  find_package(fmt 9 REQUIRED)
  find_package(nlohmann_json 3.10 REQUIRED)
  find_package(spdlog 1.10 REQUIRED)
  find_package(tomlplusplus 3.3 REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
  pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
  target_link_libraries(library_re2 INTERFACE PkgConfig::re2)
  target_link_libraries(library_cli11 INTERFACE CLI11::CLI11)
  target_link_libraries(library_fmt INTERFACE fmt::fmt)
  target_link_libraries(library_json INTERFACE nlohmann_json::nlohmann_json)
  target_link_libraries(library_spdlog INTERFACE spdlog::spdlog)
  target_link_libraries(library_toml INTERFACE tomlplusplus::tomlplusplus)
  target_link_libraries(library_hwloc INTERFACE PkgConfig::hwloc)
  return()
endif()

# Debian has no static fmt, spdlog or toml++, so their header-only forms are used. Those headers are the same for every
# architecture, and a cross compiler looks in /usr/include too.
target_compile_definitions(library_fmt INTERFACE FMT_HEADER_ONLY)
target_compile_definitions(library_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
target_compile_definitions(library_toml INTERFACE TOML_HEADER_ONLY=1)

find_library(hwloc_archive libhwloc.a REQUIRED)
find_path(hwloc_headers hwloc.h REQUIRED)
find_path(hwloc_config_headers hwloc/autogen/config.h REQUIRED)
target_include_directories(library_hwloc SYSTEM INTERFACE ${hwloc_headers} ${hwloc_config_headers})
add_library(static_hwloc STATIC cmake/static_hwloc.cpp)
target_link_libraries(library_hwloc INTERFACE ${hwloc_archive} static_hwloc)

find_library(csv_archive libcsv.a REQUIRED)
target_link_libraries(library_csv INTERFACE ${csv_archive})

find_library(re2_archive libre2.a REQUIRED)
# Since 2023, RE2 needs Abseil. The pkg-config files beside its archive say which parts.
cmake_path(GET re2_archive PARENT_PATH re2_directory)
set(ENV{PKG_CONFIG_PATH} ${re2_directory}/pkgconfig)
find_package(PkgConfig REQUIRED)
pkg_check_modules(static_re2 REQUIRED re2)
set(abseil_libraries ${static_re2_STATIC_LIBRARIES})
list(FILTER abseil_libraries INCLUDE REGEX "^absl_")
list(TRANSFORM abseil_libraries REPLACE ".+" "${re2_directory}/lib\\0.a")
target_link_libraries(library_re2 INTERFACE -Wl,--start-group ${re2_archive} ${abseil_libraries} -Wl,--end-group)

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-static -s LINKER:--gc-sections,-z,noseparate-code,--wrap=dlopen,--wrap=dlerror)
