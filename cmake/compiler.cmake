# Language level, warnings, and the tools that make builds fast.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Fused multiply-add would make the last digit of a sum depend on the processor.
add_compile_options(-pthread -ffp-contract=off -fno-math-errno -fno-trapping-math
                    -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 misreports the last two on std::string and std::variant.
  add_compile_options(-fvect-cost-model=dynamic -Wno-restrict -Wno-maybe-uninitialized)
  # It takes a source that a batch includes for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(PURLIN_WERROR)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD AND NOT DEFINED ENV{CONDA_PREFIX})
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(-pthread LINKER:--as-needed)
