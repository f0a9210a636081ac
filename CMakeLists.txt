cmake_minimum_required(VERSION 3.25)
project(purlin VERSION 0.2.0 LANGUAGES C CXX)

option(PURLIN_TESTS "Build the tests" ON)
# Another compiler may have new warnings, which must not stop a user's build.
set(is_compiler_of_ci OFF)
if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^GNU 12")
  set(is_compiler_of_ci ON)
endif()
option(PURLIN_WERROR "Treat warnings as errors" ${is_compiler_of_ci})
option(PURLIN_PCH "Precompile third-party headers" ON)
set(PURLIN_BATCH_SIZE 8 CACHE STRING "How many sources of a folder are compiled as one; 1 for none")
set(PURLIN_EDITED "" CACHE STRING "Sources that are compiled alone, so that an edit rebuilds quickly")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/embed.cmake)
include(cmake/generate.cmake)
include(cmake/web.cmake)

foreach(folder base proto gpu shard report analysis commands ingest store worker gateway cli)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)

if(PURLIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
