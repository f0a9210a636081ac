# One static library per top-level folder, all sharing one precompiled header.
set(PURLIN_COMMON_HEADERS
    <algorithm> <array> <atomic> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
    <optional> <set> <span> <string> <thread> <variant> <vector>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_format.h> <absl/strings/str_join.h>
    <google/protobuf/message.h> <google/protobuf/map_field_inl.h>
    <google/protobuf/generated_message_reflection.h>)

if(Protobuf_VERSION VERSION_GREATER_EQUAL 4)
  list(REMOVE_ITEM PURLIN_COMMON_HEADERS <google/protobuf/map_field_inl.h>)
endif()

# purlin_precompile(NAME HEADER...) makes a target whose precompiled header others reuse.
function(purlin_precompile name)
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE absl::statusor protobuf::libprotobuf)
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

if(NOT PURLIN_PCH)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
purlin_precompile(purlin_pch ${PURLIN_COMMON_HEADERS})

# purlin_library(FOLDER DEPENDENCY...) builds every .cc file below the current folder.
function(purlin_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(purlin_${folder} STATIC ${sources})
  target_include_directories(purlin_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(purlin_${folder} PUBLIC ${ARGN})
  target_precompile_headers(purlin_${folder} REUSE_FROM purlin_pch)
endfunction()
