purlin_library(base absl::flat_hash_map absl::flat_hash_set absl::statusor absl::str_format
               absl::strings absl::time FastFloat::fast_float PkgConfig::libisal
               PkgConfig::libxxhash PkgConfig::icu-uc protobuf::libprotobuf SQLite::SQLite3)
target_include_directories(purlin_base SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR})
