# Beast takes as long to compile as a whole batch.
set_source_files_properties(http/server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
purlin_library(gateway purlin_proto purlin_gpu purlin_store prometheus-cpp::core SQLite::SQLite3
               OpenSSL::SSL)
target_link_libraries(purlin_gateway PRIVATE Boost::url)
purlin_web(purlin_gateway)

# conda-forge has no libxlsxwriter, so it is optional.
pkg_check_modules(xlsxwriter IMPORTED_TARGET xlsxwriter)
if(xlsxwriter_FOUND)
  target_link_libraries(purlin_gateway PRIVATE PkgConfig::xlsxwriter)
  target_compile_definitions(purlin_gateway PRIVATE PURLIN_HAS_XLSX)
endif()
