enable_language(C)
find_package(GTest REQUIRED)
find_program(pytest NAMES pytest-3 pytest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources} fuzz/targets.cpp)
target_link_libraries(unit_tests PRIVATE launch_trials launch_site GTest::gtest_main)
# The tests compile in half the time unoptimised, and the code that they test is optimised all the same.
target_compile_options(unit_tests PRIVATE -O0)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${LAUNCH_UNITY} UNITY_BUILD_BATCH_SIZE 4)
target_compile_definitions(unit_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

add_executable(bench_parts bench/parts.cpp)
target_link_libraries(bench_parts PRIVATE launch_inspect)

add_executable(bench_farm bench/farm.cpp)
target_link_libraries(bench_farm PRIVATE launch_tasks)

# The scenarios judge any binary; -DLAUNCH_UNDER_TEST=build/static/launch picks another than this build's.
set(LAUNCH_UNDER_TEST $<TARGET_FILE:launch> CACHE STRING "The binary that the scenarios run")
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/test_*.py)
foreach(scenario IN LISTS scenarios)
  cmake_path(GET scenario STEM name)
  string(REPLACE "test_" "" name ${name})
  add_test(NAME ${name} COMMAND ${pytest} -q -rs -p no:cacheprovider ${scenario})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 900
    SKIP_RETURN_CODE 77
    ENVIRONMENT "TEST_LAUNCH=${LAUNCH_UNDER_TEST};TEST_KERNEL=${PROJECT_BINARY_DIR}/kernel/vmlinuz;PYTHONDONTWRITEBYTECODE=1")
endforeach()

# The longest start first, so that none is left to run alone at the end.
set_tests_properties(tasks_on_slurm workflows slurm_faults guest usage hangs tuning PROPERTIES COST 1000)

if(LAUNCH_FUZZ)
  add_executable(fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_link_libraries(fuzz PRIVATE launch_inspect launch_site)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
