# Two libraries, so that what needs only the messages links without gRPC.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
purlin_library_of(proto "${sources}" purlin_base protobuf::libprotobuf)
target_include_directories(purlin_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
purlin_generate(purlin_proto MESSAGES shard summary records wire capture spool analysis diagnosis)
purlin_generate(purlin_proto MESSAGES perfetto xla scan)
purlin_generate(purlin_proto MESSAGES partials timeline)

file(GLOB sources CONFIGURE_DEPENDS rpc/*.cc)
purlin_library_of(rpc "${sources}" purlin_proto)
target_link_libraries(purlin_rpc PRIVATE gRPC::grpc++ gRPC::grpc++_reflection)
purlin_generate(purlin_rpc MESSAGES service SERVICES service)
