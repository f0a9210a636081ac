# purlin_generate(TARGET NAME [GRPC]) adds the code for proto/NAME.proto. CMake's own
# protobuf_generate puts its output in different places in different releases.
function(purlin_generate target name)
  set(outputs ${name}.pb.cc ${name}.pb.h)
  set(options --cpp_out=${PROJECT_BINARY_DIR})
  if("GRPC" IN_LIST ARGN)
    list(APPEND outputs ${name}.grpc.pb.cc ${name}.grpc.pb.h)
    list(APPEND options --grpc_out=${PROJECT_BINARY_DIR}
         --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  list(TRANSFORM outputs PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
  add_custom_command(OUTPUT ${outputs} DEPENDS ${name}.proto WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     COMMAND protobuf::protoc -I. ${options} proto/${name}.proto)
  target_sources(${target} PRIVATE ${outputs})
endfunction()

purlin_library(proto purlin_base protobuf::libprotobuf PkgConfig::libzstd)
target_link_libraries(purlin_proto PRIVATE gRPC::grpc++ gRPC::grpc++_reflection)
target_include_directories(purlin_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
purlin_generate(purlin_proto shard)
purlin_generate(purlin_proto summary)
purlin_generate(purlin_proto records)
purlin_generate(purlin_proto wire)
purlin_generate(purlin_proto service GRPC)
