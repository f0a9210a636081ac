purlin_library(store purlin_proto RocksDB::rocksdb-shared)
