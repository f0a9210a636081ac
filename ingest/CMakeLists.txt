purlin_library(ingest purlin_shard purlin_gpu simdjson::simdjson SQLite::SQLite3 yaml-cpp
               PkgConfig::libdeflate)
