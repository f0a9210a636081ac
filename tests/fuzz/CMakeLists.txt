add_library(fuzz_targets STATIC targets.cc libfuzzer.cc)
target_link_libraries(fuzz_targets PUBLIC purlin_ingest purlin_worker purlin_gateway)
add_executable(fuzz_replay replay.cc)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

set(seeds ${CMAKE_CURRENT_BINARY_DIR}/targets)
add_test(NAME fuzz.seeds COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py ${seeds})
add_test(NAME fuzz.replay COMMAND fuzz_replay ${seeds})
set_tests_properties(fuzz.seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)
set_tests_properties(fuzz.replay PROPERTIES FIXTURES_REQUIRED fuzz_seeds TIMEOUT 900)

# Set by tools/fuzz.
if(PURLIN_LIBFUZZER)
  # Tracing comparisons guides the fuzzer through a parser, and only slows an analysis down.
  foreach(library purlin_analysis purlin_commands purlin_report)
    target_compile_options(${library} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endforeach()
  add_executable(fuzzer libfuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
