# One static library per top-level folder, all sharing one precompiled header.
set(PURLIN_COMMON_HEADERS
    <algorithm> <array> <atomic> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory>
    <mutex> <numeric> <optional> <set> <span> <string> <thread> <variant> <vector>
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

# purlin_batch(VARIABLE) replaces a list of sources by files that each include several of them.
#
# Most of a source's compile time goes into headers and templates that its neighbours need too, so
# a batch costs far less than its parts. A batch holds files of one folder, whose file-local names
# must therefore differ. CMake's own UNITY_BUILD writes absolute paths, with which two checkouts
# cannot share ccache's results.
function(purlin_batch variable)
  if(PURLIN_BATCH_SIZE LESS 2)
    return()
  endif()
  set(result "")
  set(folders "")
  foreach(source IN LISTS ${variable})
    get_source_file_property(alone ${source} SKIP_UNITY_BUILD_INCLUSION)
    if(alone)
      list(APPEND result ${source})
      continue()
    endif()
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    # A file that is being edited keeps its place, so that the other batches stay as they are.
    if(source IN_LIST PURLIN_EDITED)
      list(APPEND result ${PROJECT_SOURCE_DIR}/${source})
      list(APPEND includes_of_${folder} "// ${source} is compiled alone")
    else()
      list(APPEND includes_of_${folder} "#include \"${source}\"")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH includes_of_${folder} count)
    math(EXPR last "(${count} - 1) / ${PURLIN_BATCH_SIZE}")
    math(EXPR size "(${count} + ${last}) / (${last} + 1)")
    foreach(number RANGE ${last})
      math(EXPR first "${number} * ${size}")
      list(SUBLIST includes_of_${folder} ${first} ${size} includes)
      list(JOIN includes "\n" content)
      set(batch ${CMAKE_CURRENT_BINARY_DIR}/batch_${folder}_${number}.cc)
      file(CONFIGURE OUTPUT ${batch} CONTENT "${content}\n")
      list(APPEND result ${batch})
    endforeach()
  endforeach()
  set(${variable} ${result} PARENT_SCOPE)
endfunction()

# purlin_library_of(NAME SOURCES DEPENDENCY...) builds the library purlin_NAME.
function(purlin_library_of name sources)
  purlin_batch(sources)
  add_library(purlin_${name} STATIC ${sources})
  target_include_directories(purlin_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(purlin_${name} PUBLIC ${ARGN})
  target_precompile_headers(purlin_${name} REUSE_FROM purlin_pch)
endfunction()

# purlin_library(FOLDER DEPENDENCY...) builds it from every .cc file below the current folder.
function(purlin_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  purlin_library_of(${folder} "${sources}" ${ARGN})
endfunction()
