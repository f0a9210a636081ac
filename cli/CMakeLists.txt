# CLI11 takes as long to compile as a whole batch.
set_source_files_properties(split_flags.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
purlin_library(cli purlin_ingest purlin_worker purlin_gateway Boost::url CLI11::CLI11
               spdlog::spdlog yaml-cpp)
target_compile_definitions(purlin_cli PRIVATE PURLIN_VERSION="${PROJECT_VERSION}")

add_executable(purlin main.cc)
# At each start the loader looks for 30,000 symbols library by library, and these have half of them.
target_link_libraries(purlin PRIVATE RocksDB::rocksdb-shared gRPC::grpc OpenSSL::Crypto purlin_cli)
target_compile_definitions(purlin PRIVATE PURLIN_VERSION="${PROJECT_VERSION}")
set_target_properties(purlin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
