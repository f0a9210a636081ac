purlin_library(shard purlin_proto PkgConfig::libzstd)
