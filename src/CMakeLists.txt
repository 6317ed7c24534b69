# Every folder here is built, so a new one needs no line. tests/scenarios/test_structure.py says which may use which.

# The static binary may be copied to every node, and these folders' code runs once for each job. So it is compiled for size.
set(cold_folders "^(adapters/scheduler|cli|compose|drive/nodes|nodes|profile|remote|runs|settings|site|usage/report|work/(array|probe|script|series|tune))")

foreach(code IN ITEMS launch_hot launch_cold)
  add_library(${code} OBJECT)
  target_include_directories(${code} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${code} PUBLIC library_fmt
                        PRIVATE library_cli11 library_csv library_hwloc library_json library_re2 library_spdlog
                                library_toml library_xxhash)
  target_compile_definitions(${code} PRIVATE LAUNCH_VERSION="${PROJECT_VERSION}")
  target_precompile_headers(${code} PRIVATE ${common_headers})
  set_target_properties(${code} PROPERTIES UNITY_BUILD ${LAUNCH_UNITY} UNITY_BUILD_MODE GROUP)
endforeach()
target_compile_options(launch_cold PRIVATE $<$<BOOL:${LAUNCH_STATIC}>:-Os>)

# A folder's files are compiled together.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources main.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} name)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  if(folder MATCHES ${cold_folders})
    target_sources(launch_cold PRIVATE ${source})
  else()
    target_sources(launch_hot PRIVATE ${source})
  endif()
endforeach()

file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/platforms/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(READ ${profile} text)
  string(APPEND built_in_profiles "      {\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
configure_file(profile/built_in.cpp.in built_in.cpp @ONLY)
target_sources(launch_cold PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp)

# All of launch but main, for the tests too.
add_library(launch_parts STATIC)
target_link_libraries(launch_parts PUBLIC launch_hot launch_cold)

add_executable(launch main.cpp)
target_link_libraries(launch PRIVATE launch_parts)
target_link_options(launch PRIVATE LINKER:--build-id)
set_target_properties(launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
