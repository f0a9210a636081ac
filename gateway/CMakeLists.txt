purlin_library(gateway purlin_proto purlin_gpu purlin_store prometheus-cpp::core SQLite::SQLite3
               OpenSSL::SSL)
target_include_directories(purlin_gateway SYSTEM PRIVATE ${BEAST_INCLUDE_DIR})
purlin_web(purlin_gateway)

# conda-forge has no libxlsxwriter, so it is optional.
pkg_check_modules(xlsxwriter IMPORTED_TARGET xlsxwriter)
if(xlsxwriter_FOUND)
  target_link_libraries(purlin_gateway PRIVATE PkgConfig::xlsxwriter)
  target_compile_definitions(purlin_gateway PRIVATE PURLIN_HAS_XLSX)
endif()
