# purlin_embed(TARGET FUNCTION FOLDER [NAME...]) puts the named files of FOLDER, or else all below
# it, into the binary and defines
#   std::span<const EmbeddedFile> purlin::FUNCTION();
function(purlin_embed target function folder)
  set(names ${ARGN})
  if(NOT names)
    file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  endif()
  list(SORT names)
  set(blobs "")
  set(entries "")
  set(paths "")
  foreach(name IN LISTS names)
    string(MAKE_C_IDENTIFIER "${function}_${name}" symbol)
    string(APPEND blobs
           "asm(\".pushsection .rodata\\n${symbol}: .incbin \\\"${folder}/${name}\\\"\\n"
           "${symbol}_end: .byte 0\\n.popsection\");\n"
           "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
    list(APPEND paths ${folder}/${name})
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded_file.h"
@blobs@
namespace purlin {
std::span<const EmbeddedFile> @function@() {
  static const EmbeddedFile files[] = {
@entries@  };
  return files;
}
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
  add_library(${target}_${function} STATIC ${source})
  target_include_directories(${target}_${function} PRIVATE ${PROJECT_SOURCE_DIR})
  # ccache cannot see what the assembler includes.
  set_target_properties(${target}_${function} PROPERTIES CXX_COMPILER_LAUNCHER "")
  target_link_libraries(${target} PRIVATE ${target}_${function})
endfunction()
