# Beast takes as long to compile as a whole batch.
set_source_files_properties(http/server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
purlin_library(gateway purlin_commands purlin_store prometheus-cpp::core OpenSSL::SSL)
target_link_libraries(purlin_gateway PRIVATE Boost::url)
purlin_web(purlin_gateway)
