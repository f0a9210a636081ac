purlin_library(store purlin_shard RocksDB::rocksdb-shared)
target_link_libraries(purlin_store PRIVATE gRPC::grpc++ OpenSSL::Crypto)
purlin_generate(purlin_store MESSAGES etcd)
