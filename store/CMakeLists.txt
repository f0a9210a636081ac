purlin_library(store purlin_proto RocksDB::rocksdb-shared)
target_link_libraries(purlin_store PRIVATE gRPC::grpc++ OpenSSL::Crypto)
purlin_generate(purlin_store etcd)
