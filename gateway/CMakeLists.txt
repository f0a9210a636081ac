purlin_library(gateway purlin_proto purlin_gpu purlin_store prometheus-cpp::core SQLite::SQLite3)
set_source_files_properties(http/server.cc PROPERTIES INCLUDE_DIRECTORIES ${BEAST_INCLUDE_DIR})
