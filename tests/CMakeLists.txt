enable_language(C)
find_package(GTest REQUIRED)
find_program(pytest NAMES pytest-3 pytest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources} fuzz/targets.cpp)
target_link_libraries(unit_tests PRIVATE launch_parts GTest::gtest_main)
# The tests themselves need not be fast, and -O2 would double their build time. Under sanitizers even -Og does.
target_compile_options(unit_tests PRIVATE $<$<NOT:$<CONFIG:None>>:-Og>)
target_precompile_headers(unit_tests PRIVATE ${common_headers} <gtest/gtest.h>)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${LAUNCH_UNITY} UNITY_BUILD_BATCH_SIZE 8)
target_compile_definitions(unit_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

add_executable(bench_parts bench/parts.cpp)
target_link_libraries(bench_parts PRIVATE launch_parts)

add_executable(bench_farm bench/farm.cpp)
target_link_libraries(bench_farm PRIVATE launch_parts)

# The scenarios judge any binary; -DLAUNCH_UNDER_TEST=build/static/launch picks another than this build's.
set(LAUNCH_UNDER_TEST $<TARGET_FILE:launch> CACHE STRING "The binary that the scenarios run")

# add_scenarios(NAME FILE PYTEST-ARG...): one CTest job.
function(add_scenarios name file)
  # Linux divides the CPUs evenly among sessions, so in one of its own a job is not starved by a job with many threads.
  # Ctrl-C does not reach such a session. The job gets SIGINT when CTest ends instead.
  set(own_session setpriv --pdeathsig INT setsid --wait)
  add_test(NAME ${name} COMMAND ${own_session} ${PROJECT_SOURCE_DIR}/scripts/offline
                                ${pytest} -q -rs -p no:cacheprovider ${file} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 900
    SKIP_RETURN_CODE 77
    ENVIRONMENT "TEST_LAUNCH=${LAUNCH_UNDER_TEST};TEST_KERNEL=${PROJECT_BINARY_DIR}/kernel/vmlinuz;PYTHONDONTWRITEBYTECODE=1;PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
endfunction()

# Files that take over a minute are divided into so many jobs, which run side by side.
set(parts_of_bad_nodes 2)
set(parts_of_batch_scripts 2)
set(parts_of_hangs 3)
set(parts_of_local 2)
set(parts_of_proof 2)
set(parts_of_schedulers 2)
set(parts_of_site_policies 2)
set(parts_of_slurm 2)
set(parts_of_slurm_faults 2)
set(parts_of_streams 2)
set(parts_of_tasks 3)
set(parts_of_tasks_on_slurm 3)
set(parts_of_tuning 2)
set(parts_of_usage 3)
set(parts_of_workflows 3)
set(extra_parts_of_bad_nodes_in_farms 1/2 2/2)

# The jobs with the highest COST start first, so that no long one is left to run alone at the end.
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenarios})
foreach(file IN LISTS scenarios)
  cmake_path(GET file STEM name)
  string(REGEX REPLACE "^test_" "" name ${name})
  file(READ ${file} text)

  if(text MATCHES "pytest\\.mark\\.extra")
    set(parts 1/1)
    if(DEFINED extra_parts_of_${name})
      set(parts ${extra_parts_of_${name}})
    endif()
    foreach(part IN LISTS parts)
      string(REGEX REPLACE "^1/1$|/.*" "" number ${part})
      add_scenarios(${name}.extra${number} ${file} -m extra --part ${part})
      # Guests and large programs keep the cores busy, so fewer of these run at once.
      set_tests_properties(${name}.extra${number} PROPERTIES LABELS extra COST 3000 PROCESSORS 3)
    endforeach()
  endif()
  if(text MATCHES "pytestmark = pytest\\.mark\\.extra")
    continue()
  endif()

  set(jobs "")
  if(DEFINED parts_of_${name})
    foreach(part RANGE 1 ${parts_of_${name}})
      add_scenarios(${name}.${part} ${file} -m "not extra" --part ${part}/${parts_of_${name}})
      list(APPEND jobs ${name}.${part})
    endforeach()
    set_tests_properties(${jobs} PROPERTIES COST 1000)
  else()
    add_scenarios(${name} ${file} -m "not extra")
    set(jobs ${name})
  endif()

  # The first jobs of a file get one slow test each.
  string(REGEX MATCHALL "pytest\\.mark\\.slow" slow_tests "${text}")
  list(LENGTH slow_tests slow_count)
  list(SUBLIST jobs 0 ${slow_count} slow_jobs)
  set_property(TEST ${slow_jobs} PROPERTY COST 2000)
endforeach()

if(LAUNCH_FUZZ)
  add_executable(fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_link_libraries(fuzz PRIVATE launch_parts)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
