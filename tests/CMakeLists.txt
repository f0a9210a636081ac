find_package(GTest CONFIG REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# Tests spend their time in the product's code, so their own is not worth optimising.
add_compile_options(-O0)
purlin_precompile(purlin_test_pch ${PURLIN_COMMON_HEADERS} <random> <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(purlin_test_pch PRIVATE GTest::gmock)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
purlin_batch(support)
add_library(purlin_test_support STATIC ${support})
target_link_libraries(purlin_test_support PUBLIC purlin_shard GTest::gmock GTest::gtest_main)
target_precompile_headers(purlin_test_support REUSE_FROM purlin_test_pch)

# purlin_unit_tests(FOLDER LIBRARY...) builds FOLDER_tests from tests/FOLDER.
function(purlin_unit_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  purlin_batch(sources)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE purlin_test_support purlin_${folder} ${ARGN})
  target_precompile_headers(${folder}_tests REUSE_FROM purlin_test_pch)
  gtest_discover_tests(${folder}_tests TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

include(GoogleTest)
foreach(folder base proto gpu shard report analysis commands ingest store worker gateway)
  purlin_unit_tests(${folder})
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS e2e/*_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME e2e.${name} COMMAND Python3::Interpreter -B ${script} -v)
  set_tests_properties(e2e.${name} PROPERTIES ENVIRONMENT PURLIN_BINARY=$<TARGET_FILE:purlin>
                       SKIP_RETURN_CODE 77 TIMEOUT 900)
  # ctest -LE slow leaves out the tests that start servers.
  file(STRINGS ${script} starts_servers REGEX "^from (servers|cluster|agents|slurm) import")
  if(starts_servers)
    set_tests_properties(e2e.${name} PROPERTIES LABELS slow)
  endif()
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS python/*_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME python.${name} COMMAND Python3::Interpreter -B
           ${CMAKE_CURRENT_SOURCE_DIR}/e2e/package_tests.py ${script} -v)
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT PURLIN_BINARY=$<TARGET_FILE:purlin>
                       SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS slow)
endforeach()

find_program(NODE NAMES node nodejs REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS web/*_test.js)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME web.${name} COMMAND ${NODE} ${script})
  set_tests_properties(web.${name} PROPERTIES ENVIRONMENT PURLIN_BINARY=$<TARGET_FILE:purlin>
                       SKIP_REGULAR_EXPRESSION "Chromium is not installed" TIMEOUT 900 LABELS slow)
endforeach()

add_executable(replay_ranks bench/replay_ranks.cc)
target_link_libraries(replay_ranks PRIVATE purlin_cli)

add_executable(clone_jobs bench/clone_jobs.cc)
target_link_libraries(clone_jobs PRIVATE purlin_store)

add_subdirectory(fuzz)

add_test(NAME cases.wild COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/e2e/check_cases.py
         $<TARGET_FILE:purlin> wild)
set_tests_properties(cases.wild PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)

set(e2e Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
add_test(NAME cases.diagnosis COMMAND ${e2e}/check_cases.py $<TARGET_FILE:purlin> diagnosis)
add_test(NAME cases.readers COMMAND ${e2e}/check_cases.py $<TARGET_FILE:purlin> readers)
add_test(NAME cases.simulator COMMAND ${e2e}/check_simulator.py $<TARGET_FILE:purlin>)
add_test(NAME cases.steps COMMAND ${e2e}/check_steps.py $<TARGET_FILE:purlin>)
add_test(NAME cases.steps.via_server COMMAND ${e2e}/check_steps.py $<TARGET_FILE:purlin> --seed 3
         --via-server)
set_tests_properties(cases.diagnosis cases.readers cases.simulator cases.steps cases.steps.via_server
                     PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
set_tests_properties(cases.steps.via_server PROPERTIES LABELS slow)

set(conformance_groups roofline formats counters traces awkward simulator)
foreach(group IN LISTS conformance_groups)
  set(command Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/e2e/conformance.py
      $<TARGET_FILE:purlin> ${group})
  add_test(NAME conformance.${group} COMMAND ${command})
  add_test(NAME conformance.${group}.via_server COMMAND ${command} --via-server)
  set_tests_properties(conformance.${group} conformance.${group}.via_server
                       PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  set_tests_properties(conformance.${group}.via_server PROPERTIES LABELS slow)
endforeach()
